"""Particle swarm optimisation with a global best, as Omran, Engelbrecht and Salman cluster with."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from glscluster.optimizers.search import Population, Search, parameter


@dataclass(frozen=True)
class ParticleSwarm:
    """The population is each particle's best position so far."""

    inertia: float = parameter(0.72, 0, 2)
    cognitive: float = parameter(1.49, 0, 10)
    social: float = parameter(1.49, 0, 10)
    max_speed: float = parameter(0.5, 0, 1)  # As a share of the box's width.

    def generations(self, search: Search, population: Population) -> Iterator[None]:
        """Move each particle, pulled towards its own best position and that of all."""
        positions = population.positions
        max_velocity = self.max_speed * search.width
        velocities = np.zeros_like(positions)
        while True:
            own_pull, swarm_pull = search.rng.random((2, *positions.shape))
            velocities = (
                self.inertia * velocities
                + self.cognitive * own_pull * (population.positions - positions)
                + self.social * swarm_pull * (search.best - positions)
            ).clip(-max_velocity, max_velocity)
            swarm = search.evaluate(positions + velocities)
            positions = swarm.positions
            population.replace(swarm.scores < population.scores, swarm)
            yield
