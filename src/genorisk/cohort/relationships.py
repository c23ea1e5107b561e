"""The genetic relationship matrix and its leading eigenvectors, without forming it."""

from dataclasses import dataclass

import numpy as np

from genorisk.genotypes import ABSENT, DOSE, Block, Genotypes, PersonWeights
from genorisk.genotypes.levels import deviations
from genorisk.genotypes.sums import deviation_table
from genorisk.runtime import parallel

FIRST_SEARCH = 20
KRYLOV_WIDTH = 8


@dataclass(frozen=True)
class Standardised:
    """Z (people, variants), never formed, and the relationship matrix K = Z·Zᵀ / variants."""

    genotypes: Genotypes
    rows: np.ndarray
    frequency: np.ndarray
    people: np.ndarray

    @property
    def scale(self) -> np.ndarray:
        return 1 / np.sqrt(2 * self.frequency * (1 - self.frequency))

    def transposed_times(self, columns: np.ndarray) -> np.ndarray:
        spread = np.zeros((self.genotypes.n_people, columns.shape[1]))
        spread[self.people] = columns
        sums = self.genotypes.sum_over_people(self.rows, PersonWeights.of((DOSE, spread), (ABSENT, spread)))
        dose, absent = np.hsplit(sums, 2)
        return (dose - 2 * self.frequency[:, None] * (columns.sum(axis=0) - absent)) * self.scale[:, None]

    def times(self, columns: np.ndarray) -> np.ndarray:
        values = deviation_table(self.frequency)[:, :, None] * (columns * self.scale[:, None])[:, None, :]
        return self.genotypes.sum_over_variants(self.rows, values)[self.people]

    def leading(self, wanted: int, seed: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Eigenvalues of K, its eigenvectors U, and Zᵀ·U, by block Lanczos."""
        # A block finds only as many close eigenvalues as it is wide, but a wide one needs fewer steps.
        width, steps = (KRYLOV_WIDTH, 10) if wanted <= FIRST_SEARCH else (wanted + 4, 7)
        block = parallel.random_stream(seed, "ancestry").normal(size=(len(self.people), width))
        basis, images = np.empty((len(self.people), 0)), np.empty((len(self.rows), 0))
        depth = min(steps, -(-len(self.people) // width))
        for step in parallel.track(range(depth), "Finding ancestry"):
            for _ in range(2):  # Once leaves rounding error that later steps would amplify.
                block = np.linalg.qr(block - basis @ (basis.T @ block))[0]
            block = block[:, : len(self.people) - basis.shape[1]]
            image = self.transposed_times(block)
            basis, images = np.hstack([basis, block]), np.hstack([images, image])
            if step < depth - 1:
                block = self.times(image)
        values, rotation = np.linalg.eigh(images.T @ images / len(self.rows))
        kept = min(max(wanted, FIRST_SEARCH) + 1, len(self.people) // 2)
        values, rotation = values[::-1][:kept], rotation[:, ::-1][:, :kept]
        rotation = rotation * np.where(((basis @ rotation) ** 3).sum(axis=0) < 0, -1, 1)
        return values, basis @ rotation, images @ rotation

    def relationships(self, places: np.ndarray) -> np.ndarray:
        """K among a few of the people, from each half of the genome: (2, people, people)."""
        frequency, scale = self.frequency, self.scale

        def within(half: np.ndarray) -> np.ndarray:
            def product(block: Block, span: slice) -> np.ndarray:
                columns = deviations(block.levels(self.people[places]), frequency[half[span]], scale[half[span]])
                return (columns.T @ columns).astype(float)

            return np.sum(list(self.genotypes.map_blocks(product, self.rows[half], block_size=2048)), axis=0) / len(
                half
            )

        return np.array([within(half) for half in np.array_split(np.arange(len(self.rows)), 2)])
