"""Finds the blocks and stages of any network by running it, and reads their outputs as feature maps.

A block is a step of the network whose output has one vector for each place in the picture. A stage is a run of blocks
that work at the same resolution. docs/methods.md explains how they are found.
"""

from vitdemo.model.stages.finding import Block, Stages, find_stages
from vitdemo.model.stages.reading import BlockOutput, BlockPass, resized, run_blocks

__all__ = ["Block", "BlockOutput", "BlockPass", "Stages", "find_stages", "resized", "run_blocks"]
