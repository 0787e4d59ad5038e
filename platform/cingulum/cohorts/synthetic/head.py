"""One person's head in MNI space: tissues, and what MRI and PET see of them."""

from dataclasses import dataclass

import numpy as np

from cingulum.cohorts.synthetic.atlas import Atlas
from cingulum.cohorts.synthetic.course import State
from cingulum.cohorts.synthetic.fields import Field
from cingulum.cohorts.synthetic.sites import Site
from cingulum.harmonize.tracers import CENTILOID, tracer_map

# Binding in white matter beyond what the tracer's scale accounts for, in cerebellar units.
_WHITE_BINDING = {"pib": 0.0, "florbetapir": 0.25, "florbetaben": 0.2, "flutemetamol": 0.15}
_GREY_SHARE = 0.43  # of what blurred PET shows in the cortex, the part that carries plaques


@dataclass(frozen=True)
class Anatomy:
    """What makes a head one person's, at every visit and in both modalities."""

    size: np.ndarray  # along each axis, as a share of the template's (which is a large head)
    warp: tuple[Field, ...]  # mm along each axis
    sulci: Field  # share of grey matter that is fluid instead
    folding: Field  # moves the border of grey and white matter
    plaques: Field  # log of the local amyloid load
    white_binding: float

    @classmethod
    def draw(cls, rng: np.random.Generator, sex: str) -> "Anatomy":
        return cls(
            size=rng.normal(0.90 if sex == "F" else 0.935, 0.02) * rng.lognormal(0, 0.02, 3),
            warp=tuple(Field.draw(rng, 1.2, 22) for _ in range(3)),
            sulci=Field.draw(rng, 0.05, 10),
            folding=Field.draw(rng, 0.5, 7),
            plaques=Field.draw(rng, 0.15, 25),
            white_binding=rng.normal(1.6, 0.08),
        )


@dataclass(frozen=True)
class Head:
    """An anatomy on the atlas's grid, before any atrophy."""

    atlas: Atlas
    anatomy: Anatomy
    grey: np.ndarray
    white: np.ndarray

    @classmethod
    def of(cls, atlas: Atlas, anatomy: Anatomy) -> "Head":
        grid = atlas.grey.shape, atlas.affine
        moved = np.tanh(anatomy.folding.on(*grid)) * np.minimum(atlas.grey, atlas.white)
        grey = (atlas.grey + moved) * (1 - anatomy.sulci.on(*grid))
        return cls(atlas, anatomy, grey, atlas.white - moved)

    def tissues(self, state: State) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the shares of grey matter, white matter and fluid. Lost tissue becomes fluid."""
        atlas = self.atlas
        kept = np.clip(0.5 + (atlas.ventricle_distance - state.ventricle_mm) / atlas.step_mm, 0, 1)
        grey = self.grey * kept * (1 - state.global_loss)
        grey *= 1 - state.hippocampal_loss * atlas.regions["hippocampus"]
        grey *= 1 - state.cortical_loss * atlas.regions["cortex"]
        white = self.white * kept
        return grey, white, atlas.intracranial - grey - white

    def t1(self, state: State, site: Site) -> np.ndarray:
        """Return T1 intensity, with white matter at 1."""
        grey, white, fluid = self.tissues(state)
        outside = 0.1 * self.atlas.skull + 0.85 * self.atlas.scalp
        return site.grey * grey + white + site.fluid * fluid + outside

    def uptake(self, state: State, tracer: str) -> np.ndarray:
        """Return amyloid tracer uptake, with cerebellar grey matter at about 1."""
        atlas = self.atlas
        grey, white, fluid = self.tissues(state)
        load = atlas.regions["amyloid"] * np.exp(self.anatomy.plaques.on(grey.shape, atlas.affine))
        plaques = float(state.centiloid / CENTILOID["pib"].slope / _GREY_SHARE)
        pib = grey * (1 + plaques * load) + self.anatomy.white_binding * white + 0.2 * fluid
        gain, offset = tracer_map(tracer, onto="pib")
        brain = (pib - offset * (grey + white)) / gain + _WHITE_BINDING[tracer] * white
        return brain + 0.25 * atlas.skull + 0.5 * atlas.scalp
