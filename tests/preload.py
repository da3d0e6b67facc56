"""What each launch would spend seconds on, done once in the process that launches fork from."""

import gc
import importlib
import pkgutil

import py3langid
import transformers
from hydra.core.plugins import Plugins

import hbfl

for module in pkgutil.walk_packages(hbfl.__path__, "hbfl."):
    if module.name.count(".") > 1:
        importlib.import_module(module.name)
for name in "wandb", "peft", "xlsxwriter", "matplotlib.backends.backend_agg", "rich.table":
    importlib.import_module(name)
for name in "MBartModel", "MBart50Tokenizer", "XLMRobertaModel", "T5Model", "MarianModel":
    getattr(transformers, name)
Plugins.instance()
py3langid.classify("")
gc.freeze()  # a collection would copy every page of the parent
