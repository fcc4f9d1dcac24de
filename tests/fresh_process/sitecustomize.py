"""Points a fresh Python process at stand-ins. Python imports this at its start if this folder is on PYTHONPATH.

It changes a module only after the program itself has imported it. An import from here could hide a missing one.
"""

import json
import os
import sys
from dataclasses import replace
from importlib.machinery import PathFinder


def shrunk(config):
    """A large model of the catalogue, as the stand-in Hub has it."""
    return replace(config, width=12, depth=1, heads=1)


def shrink_catalogue(module):
    for name in json.loads(os.environ["STAND_INS"])["shrunk"]:
        module.CATALOGUE[name] = replace(module.CATALOGUE[name], config=shrunk(module.CATALOGUE[name].config))


def move_cifar10(module):
    for name, value in json.loads(os.environ["STAND_INS"])["cifar10"].items():
        setattr(module.CIFAR10, name, value)


CHANGES = {"vitdemo.loading.catalogue": shrink_catalogue, "torchvision.datasets.cifar": move_cifar10}


class ChangingFinder:
    @staticmethod
    def find_spec(name, path, target=None):
        if name not in CHANGES:
            return None
        spec = PathFinder.find_spec(name, path)
        execute = spec.loader.exec_module

        def execute_and_change(module):
            execute(module)
            CHANGES[name](module)

        spec.loader.exec_module = execute_and_change
        return spec


if __name__ == "sitecustomize":
    sys.meta_path.insert(0, ChangingFinder)
