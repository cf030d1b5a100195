"""The losses of gradient boosting. Each module here adds its own to `OBJECTIVES`."""

from importlib import import_module
from pkgutil import iter_modules

for _module in iter_modules(__path__, f"{__name__}."):
    import_module(_module.name)
