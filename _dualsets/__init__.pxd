# The compiled loops of dualsets. This folder has no __init__.py, so that Python started in a clone, where
# nothing is built, goes on to find the installed modules.
