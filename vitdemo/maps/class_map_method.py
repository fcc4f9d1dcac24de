"""`ClassMapMethod`, with which each file in class_maps/ declares its way of computing a class map."""

from collections.abc import Callable
from dataclasses import dataclass

from torch import Tensor

from vitdemo.maps.class_pass import ClassPass
from vitdemo.model.capabilities import Capability
from vitdemo.model.loaded import Model


@dataclass(frozen=True, kw_only=True)
class ClassMapMethod:
    label: str  # The page shows this on the method's button.
    description: str
    caption: str  # In this sentence, {label} is the class's name, and {cells} is "patches" or else "cells".
    compute: Callable[[ClassPass], Tensor]  # It returns the map, [rows, cols].
    # A method that divides the score among the patches also returns each layer's shares, [layers, rows, cols].
    # Its map is then signed: a value below zero is evidence against the class.
    shares: Callable[[ClassPass], Tensor] | None = None
    needs: tuple[Capability, ...] = ("attention",)
    fallback: "ClassMapMethod | None" = None  # It runs instead, on a model that lacks what this method needs.

    def for_model(self, model: Model) -> "ClassMapMethod":
        """Returns the method that runs on this model, or raises an `InputError` if there is none."""
        if self.fallback and not all(need in model.capabilities for need in self.needs):
            return self.fallback.for_model(model)
        model.require(*self.needs)
        return self
