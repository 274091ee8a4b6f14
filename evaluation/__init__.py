"""The import paths of the 2022 kit. README.md, beside this file, explains the method."""

from evalrs.compat.aliases import provide_reclist

provide_reclist()
