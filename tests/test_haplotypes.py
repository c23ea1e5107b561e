"""However a variant is spelt, in the genotypes or in the weights, each count is the truth or is lost."""

import itertools
import os

import numpy as np
import polars as pl
import pytest
from haplotypes import OTHER_STRAND, World

from genorisk.formats.fasta import Fasta
from genorisk.formats.genotypes.genotype_files import open_genotypes, read_reference_alleles
from genorisk.genotypes import Dosages
from genorisk.genotypes.normal_form import normal_form
from genorisk.ledger import Ledger
from genorisk.transfer.locating import AbsentSites, locate

from support import FROZEN, read_copies

LAYOUTS = ["vcf", "pgen", "bed", "bgen", "merged", "carried", "gvcf", "all sites"]
SPELLINGS = ["split", "joined", "padded", "shifted", "starred"]
WEIGHTS = ["with REF", "plain", "padded", "shifted", "other strand", "one allele", "rsID", "I and D"]
SCHEMA = ["chrom", "pos", "id", "allele", "other", "allele_is_ref"]
SEEDS = range(int(os.environ.get("GENORISK_SEEDS", 1)))


def weights(world, spelling, every_variant_listed):
    """A table of wanted variants, and each one's true copies."""
    rows, truths = [], []
    for locus in world.loci:
        for edit in locus.edits:
            counts_ref = bool(world.random.random() < 0.5)
            spelt = {"padded": world.padded, "shifted": world.shifted}.get(spelling, lambda edit: edit)(edit)
            allele, other = (spelt.ref, spelt.alt) if counts_ref else (spelt.alt, spelt.ref)
            pos, name, stated = spelt.pos, ".", counts_ref if spelling in ("with REF", "padded", "shifted") else None
            one_of_several = sum(each.is_indel for each in locus.edits) > 1
            if stated is None and one_of_several and not every_variant_listed:
                continue  # Nothing in either file could show that the one listed is not the one meant.
            if spelling == "other strand" and len(allele + other) == 2:
                allele, other = allele.translate(OTHER_STRAND), other.translate(OTHER_STRAND)
            elif spelling == "one allele" and (len(allele + other) == 2 or (len(allele) > 1 and len(locus.edits) == 1)):
                other = "0"
            elif spelling == "rsID" and len(locus.edits) == 1:
                pos, name = 0, world.names[edit]
            elif spelling == "I and D" and edit.is_indel and not edit.is_complex:
                allele, other = ("I", "D") if len(allele) > len(other) else ("D", "I")
            rows.append(("1", pos, name, allele, other, stated))
            truths.append(world.truth(locus, edit, counts_ref))
    return pl.DataFrame(rows, SCHEMA, orient="row").cast({"allele_is_ref": pl.Boolean}), np.array(truths)


def counted(wanted, target, absent):
    """(wanted variants, people), with NaN for whatever is lost."""
    target, match = locate(wanted, target, absent)
    placement, copies = match.placement, np.full((len(wanted), target.n_people), np.nan)
    rows, places = np.unique(placement.rows, return_inverse=True)
    found = Dosages.of(target.read(rows)).copies()[places]
    copies[placement.source] = np.where(placement.swapped[:, None], 2 - found, found)
    if absent.meaning or not target.only_carried:  # Or else `predict` goes on to ask about what one file lacks.
        assert match.outcome.str.starts_with("matched").arg_true().to_list() == sorted(set(placement.source))
    return copies


def cases():
    """With one seed, each layout meets each spelling of the genotypes once. More seeds try every combination."""
    for seed, (number, (layout, spelling)) in itertools.product(
        SEEDS, enumerate(itertools.product(LAYOUTS, SPELLINGS))
    ):
        yield seed, layout, spelling, ["fasta", "sites", None][(number + seed) % 3]


@pytest.mark.parametrize(("seed", "layout", "spelling", "reference"), list(cases()))
def test_each_count_is_the_truth_or_is_lost(tmp_path, seed, layout, spelling, reference):
    sequenced = layout in ("merged", "carried", "gvcf", "all sites")
    number = LAYOUTS.index(layout) * len(SPELLINGS) + SPELLINGS.index(spelling)
    world = World([seed, number], n_people=2 if layout in ("carried", "gvcf", "all sites") else 12)
    files, options = world.write(layout, world.records(spelling, aligned=reference == "fasta"), tmp_path)
    absent = AbsentSites(
        options.get("absent"),
        read_reference_alleles(world.write_sites(tmp_path / "sites.pvar")) if reference == "sites" else None,
        Fasta(world.write_fasta(tmp_path / "genome.fa"), tmp_path) if reference == "fasta" else None,
    )
    forms = WEIGHTS if len(SEEDS) > 1 else [WEIGHTS[0], WEIGHTS[1 + number % 7]]
    if reference is None and layout in ("merged", "carried", "gvcf"):
        forms = ["with REF", "padded", "shifted"][: len(forms)]  # The others are asked for --ref-alleles.
    for form in forms:
        wanted, truth = weights(world, form, every_variant_listed=not sequenced)
        copies = counted(wanted, open_genotypes(files, Ledger(), wanted=[wanted]), absent)
        wrong = (~np.isnan(copies) & (copies != truth)).any(axis=1)
        assert not wrong.any(), f"{form}: {wanted.filter(wrong).rows()} {copies[wrong]} {truth[wrong]}"
        knows_all = form in ("with REF", "padded") and layout not in ("bed", "bgen")
        knows_all &= spelling != "shifted" or reference == "fasta"
        assert np.isnan(copies).mean() < (
            0.15 if knows_all else 0.9 if form in ("rsID", "one allele") and sequenced else 0.55
        ), form


@pytest.mark.parametrize("spelling", ["joined", "padded", "shifted"])
def test_the_normal_form_is_that_of_bcftools_norm(tmp_path, spelling):
    """`frozen/make_normalised.py` ran `bcftools norm --multiallelics -any --fasta-ref` on these very files."""
    world = World(1, n_people=12)
    [path], _ = world.write("vcf", world.records(spelling, aligned=True), tmp_path)
    ours, our_copies = read_copies(path)
    theirs, their_copies = read_copies(FROZEN / f"normalised/{spelling}.vcf.gz")
    genome = Fasta(world.write_fasta(tmp_path / "genome.fa"), tmp_path)

    def by_variant(form, copies):
        return dict(zip(form.select("start", "other", "allele").rows(), copies.tolist(), strict=True))

    aligned = by_variant(normal_form(ours.identities, genome), our_copies)
    assert aligned == by_variant(normal_form(theirs.identities), their_copies) and len(aligned) == len(world.names)
    assert set(theirs.variants.select("pos", "other", "allele").rows()) == {(e.pos, e.ref, e.alt) for e in world.names}
