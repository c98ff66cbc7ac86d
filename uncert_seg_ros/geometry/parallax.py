import math
class Parallax:
    pitch = math.nan
    def look(self, *a): pass
    def is_flat(self, patch): return False
