"""A time limit for tests that look at a search's result."""

import tensorplan as tp

# It is held in steps of work. A limit in seconds would give another result on a busy machine.
BRIEF = tp.DEFAULT_TIME_LIMIT / 30
