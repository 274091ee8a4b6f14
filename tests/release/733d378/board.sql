BEGIN TRANSACTION;
CREATE TABLE alembic_version (
	version_num VARCHAR(32) NOT NULL,
	CONSTRAINT alembic_version_pkc PRIMARY KEY (version_num)
);
INSERT INTO "alembic_version" VALUES('0001');
CREATE TABLE audit (
	id INTEGER NOT NULL,
	at DATETIME NOT NULL,
	actor TEXT NOT NULL,
	action TEXT NOT NULL,
	PRIMARY KEY (id)
);
INSERT INTO "audit" VALUES(1,'2026-01-02 03:04:05.000000','account organizer','added team ants');
INSERT INTO "audit" VALUES(2,'2026-01-02 03:04:05.000000','account organizer','issued a token for team ants');
INSERT INTO "audit" VALUES(3,'2026-01-02 03:04:05.000000','account organizer','added team bees');
INSERT INTO "audit" VALUES(4,'2026-01-02 03:04:05.000000','account organizer','issued a token for team bees');
INSERT INTO "audit" VALUES(5,'2026-01-02 03:04:05.000000','account organizer','recorded plausible for entry 1 of team ants');
CREATE TABLE bucket_objects (
	fingerprint TEXT NOT NULL,
	taken_at DATETIME NOT NULL,
	PRIMARY KEY (fingerprint)
);
CREATE TABLE entries (
	id INTEGER NOT NULL,
	team_id TEXT NOT NULL,
	phase TEXT NOT NULL,
	arrived_at DATETIME NOT NULL,
	status TEXT NOT NULL,
	digest TEXT NOT NULL,
	file_name TEXT NOT NULL,
	fault TEXT,
	chosen BOOLEAN NOT NULL,
	origin_id INTEGER,
	kept BOOLEAN NOT NULL,
	attempts INTEGER NOT NULL,
	merit DOUBLE,
	PRIMARY KEY (id),
	FOREIGN KEY(team_id) REFERENCES teams (id)
);
INSERT INTO "entries" VALUES(1,'ants','one','2026-01-02 03:04:05.000000','scored','4cc315c6d9b2e5cdf50a1fb013db9b231c5ef5a910c053db0c545436200ab45d','result.json',NULL,0,NULL,1,1,-7.62171837803814895568e+01);
INSERT INTO "entries" VALUES(2,'bees','one','2026-01-02 03:04:05.000000','scored','ded4773df947911d0ebb6aecac034a660edc284d9c0b30373aa78f94e84cbcc0','result.json',NULL,0,NULL,1,1,-57.90344145117);
CREATE TABLE finals (
	id INTEGER NOT NULL,
	team_id TEXT NOT NULL,
	url TEXT,
	digest TEXT,
	arrived_at DATETIME NOT NULL,
	PRIMARY KEY (id),
	FOREIGN KEY(team_id) REFERENCES teams (id)
);
INSERT INTO "finals" VALUES(1,'ants','https://example.org/ants',NULL,'2026-01-02 03:04:05.000000');
CREATE TABLE outbox (
	id INTEGER NOT NULL,
	team_id TEXT NOT NULL,
	subject TEXT NOT NULL,
	body TEXT,
	created_at DATETIME NOT NULL,
	attempts INTEGER NOT NULL,
	due_at DATETIME,
	error TEXT,
	PRIMARY KEY (id),
	FOREIGN KEY(team_id) REFERENCES teams (id)
);
CREATE TABLE rules (
	phase TEXT NOT NULL,
	digest TEXT NOT NULL,
	counts TEXT NOT NULL,
	PRIMARY KEY (phase)
);
INSERT INTO "rules" VALUES('one','176660858950fa293215e8bf9c6edadb911e07592d648d483c51a5e179bb9896','best');
CREATE TABLE scores (
	entry_id INTEGER NOT NULL,
	part TEXT NOT NULL,
	summary JSON NOT NULL,
	draws BLOB NOT NULL,
	details JSON NOT NULL,
	PRIMARY KEY (entry_id, part),
	FOREIGN KEY(entry_id) REFERENCES entries (id)
);
INSERT INTO "scores" VALUES(1,'public','{"metrics": {"SCORE": -76.21718378038149, "HIT_RATE": 0.32425, "MRR": 0.0437510138809893, "MRED_COUNTRY": -0.09843748805467294, "MRED_USER_ACTIVITY": -0.01119314171425928, "MRED_TRACK_POPULARITY": -0.3099102357542043, "MRED_ARTIST_POPULARITY": -0.1962064745153346, "MRED_GENDER": -0.01938624095363114, "BEING_LESS_WRONG": 0.1656128068139007, "LATENT_DIVERSITY": -0.3015498346192113, "ROUNDED": 0.30133378303121827, "MEAN_MRED": -0.12702671619842046}, "intervals": {"SCORE": [-80.2166370196446, -67.06382889505733], "HIT_RATE": [0.30977523192249434, 0.3389825650894637], "MRR": [0.039502834228342776, 0.04844161225395053], "MRED_COUNTRY": [-0.10362466010842004, -0.0039612002345099945], "MRED_USER_ACTIVITY": [-0.023644252217846266, 0.0], "MRED_TRACK_POPULARITY": [-0.3384366159501423, -0.1925350500392925], "MRED_ARTIST_POPULARITY": [-0.20852123470893572, -0.18194084716472447], "MRED_GENDER": [-0.02915173725963707, 0.0], "BEING_LESS_WRONG": [0.15424730256367536, 0.17697831106412604], "LATENT_DIVERSITY": [-0.30751931539272065, -0.29558035384570197], "ROUNDED": [0.29448119017719027, 0.31965886514039105], "MEAN_MRED": [-0.13098556895722416, -0.09646311407017995]}, "marks": ["synthetic data"]}',X'','{"not_computed": {}, "notes": ["95% intervals come from resampling the test users, with the trained models held fixed. They leave out the luck of training."], "tables": {"Folds": [{"test": "HIT_RATE", "fold 1": 0.328, "fold 2": 0.321, "fold 3": 0.325, "fold 4": 0.323}, {"test": "MRR", "fold 1": 0.037454224084959443, "fold 2": 0.04455484191595343, "fold 3": 0.042639855559888376, "fold 4": 0.05035513396315595}, {"test": "MRED_COUNTRY", "fold 1": -0.1276597752675592, "fold 2": -0.11575930581248575, "fold 3": -0.06039434799410358, "fold 4": -0.08993652314454319}, {"test": "MRED_USER_ACTIVITY", "fold 1": -0.02702090412933783, "fold 2": -0.005614990757553451, "fold 3": -0.007038288288288286, "fold 4": -0.0050983836818575545}, {"test": "MRED_TRACK_POPULARITY", "fold 1": -0.3090574020653037, "fold 2": -0.3107265789090607, "fold 3": -0.3153801761710709, "fold 4": -0.30447678587138205}, {"test": "MRED_ARTIST_POPULARITY", "fold 1": -0.19097313036113447, "fold 2": -0.20296040663456394, "fold 3": -0.1939099606733017, "fold 4": -0.19698240039233827}, {"test": "MRED_GENDER", "fold 1": -0.011825987727504391, "fold 2": -0.033818250960845266, "fold 3": -0.017802200014958285, "fold 4": -0.0140985251112166}, {"test": "BEING_LESS_WRONG", "fold 1": 0.17456598982775962, "fold 2": 0.16829223384055111, "fold 3": 0.15878051714085817, "fold 4": 0.1608124864464339}, {"test": "LATENT_DIVERSITY", "fold 1": -0.2935306382434157, "fold 2": -0.3069309094514745, "fold 3": -0.30396614461655747, "fold 4": -0.3017716461653975}], "Hit rate by slice: MRED_COUNTRY": [{"slice": "BR", "users": 95, "hit rate": 0.30827067669172936, "95% from": 0.23447775289079684, "to": 0.3903239419095961}, {"slice": "CA", "users": 20, "hit rate": 0.43333333333333335, "95% from": 0.2687711903494614, "to": 0.6101111369453975}, {"slice": "DE", "users": 95, "hit rate": 0.3285714285714286, "95% from": 0.2548044928594239, "to": 0.4093611448930941}, {"slice": "ES", "users": 31, "hit rate": 0.275, "95% from": 0.15568817043055158, "to": 0.42559399291933275}, {"slice": "FI", "users": 39, "hit rate": 0.2727272727272727, "95% from": 0.16872209798383891, "to": 0.3999865521691321}, {"slice": "FR", "users": 27, "hit rate": 0.23809523809523814, "95% from": 0.12937329984621335, "to": 0.3815962119179957}, {"slice": "NL", "users": 40, "hit rate": 0.24561403508771928, "95% from": 0.14821418274814413, "to": 0.36814899022338815}, {"slice": "NaN", "users": 1492, "hit rate": 0.32968036529680367, "95% from": 0.310050210304455, "to": 0.3497686789970943}, {"slice": "PL", "users": 105, "hit rate": 0.32748538011695905, "95% from": 0.2604034988539474, "to": 0.40036835587715597}, {"slice": "RU", "users": 118, "hit rate": 0.33333333333333337, "95% from": 0.26086783636124494, "to": 0.41230548614857515}, {"slice": "SE", "users": 33, "hit rate": 0.4782608695652174, "95% from": 0.3387787913351584, "to": 0.6203902894238227}, {"slice": "UA", "users": 31, "hit rate": 0.28888888888888886, "95% from": 0.1725159006205245, "to": 0.43149228592939354}, {"slice": "UK", "users": 109, "hit rate": 0.30188679245283023, "95% from": 0.23422803611391155, "to": 0.3767640934060385}, {"slice": "US", "users": 208, "hit rate": 0.2775919732441472, "95% from": 0.2282915930940691, "to": 0.3313353609504982}], "Hit rate by slice: MRED_USER_ACTIVITY": [{"slice": "1", "users": 1170, "hit rate": 0.3152173913043478, "95% from": 0.29311859081691727, "to": 0.33796500842361415}, {"slice": "100", "users": 1618, "hit rate": 0.33063139931740615, "95% from": 0.3116653461056179, "to": 0.3500217120873451}], "Hit rate by slice: MRED_TRACK_POPULARITY": [{"slice": "1", "users": 11, "hit rate": 0.0, "95% from": 0.0, "to": 0.19999456902620805}, {"slice": "10", "users": 1877, "hit rate": 0.07692307692307687, "95% from": 0.06639228319944043, "to": 0.08855493149892707}, {"slice": "100", "users": 1390, "hit rate": 0.6821515892420538, "95% from": 0.6587206374409571, "to": 0.7049071713694695}], "Hit rate by slice: MRED_ARTIST_POPULARITY": [{"slice": "1", "users": 190, "hit rate": 0.005154639175257714, "95% from": 0.0005553442706907583, "to": 0.02386992501720196}, {"slice": "100", "users": 1693, "hit rate": 0.21665043816942553, "95% from": 0.19905480414952578, "to": 0.235061555958613}, {"slice": "1000", "users": 1465, "hit rate": 0.48573059360730597, "95% from": 0.46203521029087485, "to": 0.5094744296024674}], "Hit rate by slice: MRED_GENDER": [{"slice": "f", "users": 390, "hit rate": 0.3137254901960784, "95% from": 0.2757380261828933, "to": 0.3536958238964413}, {"slice": "m", "users": 892, "hit rate": 0.3221117061973986, "95% from": 0.2968371990066615, "to": 0.34819611818344176}, {"slice": "n", "users": 1449, "hit rate": 0.32894736842105265, "95% from": 0.3092200576880469, "to": 0.34914001790689464}]}, "figures": {}}');
INSERT INTO "scores" VALUES(2,'public','{"metrics": {"SCORE": -57.90344145117, "HIT_RATE": 0.20875000000000002, "MRR": 0.015392515945070004, "MRED_COUNTRY": -0.06329059046348515, "MRED_USER_ACTIVITY": -0.008240971246534806, "MRED_TRACK_POPULARITY": -0.24371435840855407, "MRED_ARTIST_POPULARITY": -0.1483494584189531, "MRED_GENDER": -0.022949539472702056, "BEING_LESS_WRONG": 0.11925767545879265, "LATENT_DIVERSITY": -0.3487734094594419, "ROUNDED": 0.20729963302011975, "MEAN_MRED": -0.09730898360204583}, "intervals": {"SCORE": [-60.7142311456191, -48.610533258960274], "HIT_RATE": [0.19594432452563942, 0.2220068780866012], "MRR": [0.013222668157184632, 0.018000881084838362], "MRED_COUNTRY": [-0.0633498342046234, 0.0], "MRED_USER_ACTIVITY": [-0.01708594404533578, 0.0], "MRED_TRACK_POPULARITY": [-0.2514358430163316, -0.1765860186397319], "MRED_ARTIST_POPULARITY": [-0.16018983584316773, -0.13442835315616714], "MRED_GENDER": [-0.03395294391465893, 0.0], "BEING_LESS_WRONG": [0.11048673463335386, 0.12802861628423146], "LATENT_DIVERSITY": [-0.3539084419513704, -0.3436383769675134], "ROUNDED": [0.200309662085368, 0.22254715174229375], "MEAN_MRED": [-0.0974215288328892, -0.06299060751089432]}, "marks": ["synthetic data"]}',X'','{"not_computed": {}, "notes": ["95% intervals come from resampling the test users, with the trained models held fixed. They leave out the luck of training."], "tables": {"Folds": [{"test": "HIT_RATE", "fold 1": 0.197, "fold 2": 0.22, "fold 3": 0.201, "fold 4": 0.217}, {"test": "MRR", "fold 1": 0.013159408327300538, "fold 2": 0.01542447170605334, "fold 3": 0.01406556956545673, "fold 4": 0.01892061418146941}, {"test": "MRED_COUNTRY", "fold 1": -0.07074573116994673, "fold 2": -0.0394789334173062, "fold 3": -0.06792503428467989, "fold 4": -0.07501266298200773}, {"test": "MRED_USER_ACTIVITY", "fold 1": -0.0021105969381831624, "fold 2": -0.0028069480219272136, "fold 3": -0.006176912643425347, "fold 4": -0.0218694273826035}, {"test": "MRED_TRACK_POPULARITY", "fold 1": -0.2310738874895046, "fold 2": -0.2558139534883721, "fold 3": -0.2265238095238095, "fold 4": -0.2614457831325301}, {"test": "MRED_ARTIST_POPULARITY", "fold 1": -0.14682159208388715, "fold 2": -0.14584152689415844, "fold 3": -0.14666063813079142, "fold 4": -0.1540740765669755}, {"test": "MRED_GENDER", "fold 1": -0.021471994398141254, "fold 2": -0.03346687280141606, "fold 3": -0.01905203850973462, "fold 4": -0.01780725218151628}, {"test": "BEING_LESS_WRONG", "fold 1": 0.1370773818762305, "fold 2": 0.07524705498001054, "fold 3": 0.12869915387902964, "fold 4": 0.1360071110998999}, {"test": "LATENT_DIVERSITY", "fold 1": -0.34311748411898524, "fold 2": -0.37618567886198795, "fold 3": -0.3345654916006245, "fold 4": -0.3412249832561699}], "Hit rate by slice: MRED_COUNTRY": [{"slice": "BR", "users": 88, "hit rate": 0.18644067796610164, "95% from": 0.12152677680533432, "to": 0.2680467808514528}, {"slice": "CA", "users": 26, "hit rate": 0.1515151515151515, "95% from": 0.05794720040477363, "to": 0.30726187016104345}, {"slice": "DE", "users": 112, "hit rate": 0.2331288343558282, "95% from": 0.17224312503175426, "to": 0.3037528930091888}, {"slice": "ES", "users": 31, "hit rate": 0.1707317073170732, "95% from": 0.07861090675789102, "to": 0.3088903947054462}, {"slice": "FI", "users": 39, "hit rate": 0.19999999999999996, "95% from": 0.10855330723737878, "to": 0.32428637342134103}, {"slice": "FR", "users": 30, "hit rate": 0.2142857142857143, "95% from": 0.10865940071138605, "to": 0.36052249585595164}, {"slice": "NL", "users": 33, "hit rate": 0.35416666666666663, "95% from": 0.2284135666271537, "to": 0.497562985222077}, {"slice": "NaN", "users": 1509, "hit rate": 0.2131590806669671, "95% from": 0.19615763021047591, "to": 0.2309400064557949}, {"slice": "PL", "users": 86, "hit rate": 0.24603174603174605, "95% from": 0.17560041739146537, "to": 0.3285580202587416}, {"slice": "RU", "users": 121, "hit rate": 0.14583333333333337, "95% from": 0.10041411315086704, "to": 0.20233701373401594}, {"slice": "SE", "users": 34, "hit rate": 0.16981132075471694, "95% from": 0.0778023595994483, "to": 0.30822924421430326}, {"slice": "UA", "users": 30, "hit rate": 0.2093023255813954, "95% from": 0.10276947292115823, "to": 0.3594515308027179}, {"slice": "UK", "users": 101, "hit rate": 0.16666666666666663, "95% from": 0.11177970145821592, "to": 0.2353116749465635}, {"slice": "US", "users": 233, "hit rate": 0.20972644376899696, "95% from": 0.16628502720171812, "to": 0.2588179282231057}], "Hit rate by slice: MRED_USER_ACTIVITY": [{"slice": "1", "users": 1184, "hit rate": 0.21467227901383046, "95% from": 0.19514276953393792, "to": 0.23522623450285565}, {"slice": "100", "users": 1597, "hit rate": 0.20453572956782196, "95% from": 0.18817014152160155, "to": 0.22166902425296076}], "Hit rate by slice: MRED_TRACK_POPULARITY": [{"slice": "1", "users": 5, "hit rate": 0.0, "95% from": 0.0, "to": 0.3793771422990391}, {"slice": "10", "users": 1873, "hit rate": 0.0, "95% from": 0.0, "to": 0.0010970930643240716}, {"slice": "100", "users": 1404, "hit rate": 0.5024067388688327, "95% from": 0.47819586922110485, "to": 0.5266091038197969}], "Hit rate by slice: MRED_ARTIST_POPULARITY": [{"slice": "1", "users": 197, "hit rate": 0.0, "95% from": 0.0, "to": 0.012163846689653519}, {"slice": "100", "users": 1719, "hit rate": 0.11387559808612435, "95% from": 0.10079270604142043, "to": 0.12802695890347837}, {"slice": "1000", "users": 1433, "hit rate": 0.35014662756598236, "95% from": 0.3277737812222141, "to": 0.37302775065305877}], "Hit rate by slice: MRED_GENDER": [{"slice": "f", "users": 376, "hit rate": 0.23007246376811596, "95% from": 0.195115263323806, "to": 0.26808761525969516}, {"slice": "m", "users": 889, "hit rate": 0.1967467079783114, "95% from": 0.17525703120160854, "to": 0.21966165972661486}, {"slice": "n", "users": 1479, "hit rate": 0.21109040074557317, "95% from": 0.19392812006270485, "to": 0.2290593275399597}]}, "figures": {}}');
CREATE TABLE standings (
	phase TEXT NOT NULL,
	team_id TEXT NOT NULL,
	entry_id INTEGER NOT NULL,
	entries INTEGER NOT NULL,
	stamp TEXT NOT NULL,
	PRIMARY KEY (phase, team_id),
	FOREIGN KEY(entry_id) REFERENCES entries (id),
	FOREIGN KEY(team_id) REFERENCES teams (id)
);
INSERT INTO "standings" VALUES('one','ants',1,1,'b645ee0403524479');
INSERT INTO "standings" VALUES('one','bees',2,1,'267ece6b6888d3f8');
CREATE TABLE teams (
	id TEXT NOT NULL,
	name TEXT NOT NULL,
	name_key TEXT NOT NULL,
	email TEXT NOT NULL,
	created_at DATETIME NOT NULL,
	banned BOOLEAN NOT NULL,
	PRIMARY KEY (id),
	UNIQUE (name_key)
);
INSERT INTO "teams" VALUES('ants','Ants','ants','ants@example.org','2026-01-02 03:04:05.000000',0);
INSERT INTO "teams" VALUES('bees','Bees','bees','bees@example.org','2026-01-02 03:04:05.000000',0);
CREATE TABLE tokens (
	digest TEXT NOT NULL,
	team_id TEXT,
	created_at DATETIME NOT NULL,
	PRIMARY KEY (digest),
	FOREIGN KEY(team_id) REFERENCES teams (id)
);
INSERT INTO "tokens" VALUES('49421700721f10d691a6c478812285b97883372c65e158a824a3939b0a6cff9c','ants','2026-01-02 03:04:05.000000');
INSERT INTO "tokens" VALUES('2cb5431f73fbf82235263cfd83993c0d9e5d55d54bcbfdb6deba1197583308b9','bees','2026-01-02 03:04:05.000000');
CREATE TABLE verdicts (
	entry_id INTEGER NOT NULL,
	final_id INTEGER,
	verdict JSON NOT NULL,
	report JSON NOT NULL,
	created_at DATETIME NOT NULL,
	PRIMARY KEY (entry_id),
	FOREIGN KEY(entry_id) REFERENCES entries (id),
	FOREIGN KEY(final_id) REFERENCES finals (id)
);
INSERT INTO "verdicts" VALUES(1,1,'{"outcome": "plausible", "rerun_score": -75.0, "rerun_interval": [-76.0, -74.0], "runs": 5, "summary": "No test''s claim is above the range that 5 re-runs give."}','{}','2026-01-02 03:04:05.000000');
CREATE INDEX ix_teams_email ON teams (email);
CREATE INDEX ix_entries_digest ON entries (team_id, digest);
CREATE INDEX ix_entries_status ON entries (status, phase);
CREATE INDEX ix_entries_team ON entries (team_id, phase, arrived_at);
CREATE INDEX ix_finals_team_id ON finals (team_id);
CREATE INDEX ix_outbox_due_at ON outbox (due_at);
CREATE INDEX ix_outbox_team_id ON outbox (team_id);
COMMIT;
