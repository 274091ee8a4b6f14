# This file makes `import submission` find the folder, and not submission.py.
