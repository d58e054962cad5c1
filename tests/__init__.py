import os

# Tests count real compilations, and leave nothing in the home folder.
os.environ.setdefault("FACADE_CACHE_DIR", "")
