"""Which column of a score or of GWAS results holds what, and above all which allele the effects belong to.

Names are simplified: in lower case and without punctuation. Of a role's names, the first that a file has counts.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from genorisk.errors import InputError, examples
from genorisk.formats.tables.chunks import LongTable
from genorisk.formats.tables.reader import simplified
from genorisk.formats.tables.roles import VARIANT_NAMES
from genorisk.model import BY_COPIES


def _words(**names: str) -> dict[str, list[str]]:
    return {role: text.split() for role, text in names.items()}


_USUAL = _words(
    id=" ".join(VARIANT_NAMES["id"]) + " rsids markerid marker predictor sid rs rsnumber snpname variant",
    chrom=" ".join(VARIANT_NAMES["chrom"]),
    pos=" ".join(VARIANT_NAMES["pos"]) + " basepair posb37 posb38 bppos physpos ps",
    ref="ref",
    alt="alt alt1",
    weight="effectweight weight",
    beta="beta effect logor logodds effectsize stdbeta",
    ratio="or hr oddsratio hazardratio",
    error="se standarderror stderr sebeta betase logorse sderr",
    lower="l95 cilower or95l",
    upper="u95 ciupper or95u",
    z="z zscore zstat tstat zorfstat torfstat waldstat",
    direction="direction sign",
    chi_square="chisq chisquare chi2",
    p="pvalue p pval pboltlmm pboltlmminf plinreg waldp pwald",
    log_p="neglog10pvalue neglog10p log10p mlogp mlog10p minuslog10p lp",
    n="n obsct totalsamplesize samplesize ntotal totaln nsamples",
    n_effective="neff neffective effectiven",
    half_n_effective="neffhalf neffdiv2",
    cases="ncases ncase ncas nca numcases casect",
    controls="ncontrols ncontrol nctrl ncon nco numcontrols ctrlct",
    frequency="allelefrequencyeffect frequency effectallelefrequency eaf effectallelefreq",
    likely_frequency="freq frq af",  # Some programs mean the minor allele's.
    alt_frequency="afalt altfreq altaf",
    info="info imputationinfo machr2 rsq impinfo infoscore",
    test="test",
    which_is_ref="alleleisref",
    provisional="provisionalref",
    harmonised_id="hmrsid",
    inferred_other="hminferotherallele",
    **{name: f"dosage{copies}weight" for copies, name in enumerate(BY_COPIES)},
    **{name: f"is{name}" for name in ("dominant", "recessive", "haplotype", "diplotype", "interaction")},
)
_SAID_TO_BE_EFFECT = ["effectallele", "ea", "testedallele", "codedallele", "effallele", "incallele"]
_SAID_TO_BE_OTHER = [
    *("otherallele", "noneffectallele", "nea", "oa", "other", "noncodedallele", "nontestedallele", "decallele"),
    *("omitted", "ax", "referenceallele"),
]
_MAY_BE_EFFECT = re.compile(r"(risk|effect|eff|test|tested|coded|counted|minor|scored?)allele(?!fr|count).*")
_NUMBERED = {"a1": ["a2", "a0"], "allele1": ["allele2", "allele0"], "allele": ["a2", "a0"]}
# How a header says whose effect or frequency a column holds: Effect_A2, A1FREQ, AF_Allele2, AF1.
_OF_ALLELE = _words(
    beta="effect{} beta{} {}effect {}beta",
    ratio="or{} {}or",
    z="z{} zscore{}",
    frequency="{}freq freq{} af{} {}frq frq{} {}af",
)
EFFECTS = ("weight", "beta", "ratio")


@dataclass(frozen=True)
class Tool:
    """A program whose columns differ from the usual ones, in name or in meaning.

    marks: its header has a name from each of these groups, written as `a|b`.
    names: replace the usual names of these roles. With none, the role is not read.
    """

    name: str
    marks: str
    names: Mapping[str, list[str]] = field(default_factory=dict)

    def wrote(self, header: Mapping[str, str]) -> bool:
        return all(any(name in header for name in group.split("|")) for group in self.marks.split())


_SAIGE = "afallele2|acallele2|pvaluena|isspa|isspaconverge|isconverge|vart"
_METAL = _words(allele="allele1", other="allele2", log_p="logp log10p", weight="", n="n totalsamplesize weight")
_TOOLS = [
    Tool(
        "the GWAS Catalog's harmoniser",
        "hmeffectallele",
        _words(
            **{role: f"hm{role}" for role in ("chrom", "pos", "beta")},
            allele="hmeffectallele",
            other="hmotherallele",
            ratio="hmoddsratio",
            lower="hmcilower",
            upper="hmciupper",
            frequency="hmeffectallelefrequency",
            likely_frequency="",
            z="",  # Its sign is that of the author's allele.
            test="",
        ),
    ),
    # The author's positions may be on another build, so the two are never mixed.
    Tool("the PGS Catalog", "hmchr hmpos", _words(chrom="hmchr", pos="hmpos", test="")),
    Tool("GWAS-SSF", "basepairlocation effectallele", _words(which_is_ref="refallele", test="")),
    Tool("SAIGE", f"allele2 {_SAIGE}", _words(allele="allele2", other="allele1", z="", direction="tstat")),
    Tool("SAIGE", f"a2 {_SAIGE}", _words(allele="a2", other="a1", z="", direction="tstat")),
    Tool("regenie", "genpos allele0 allele1 log10p", _words(pos="genpos")),
    Tool("METAL", "allele1 allele2 stderr|zscore|freq1|freqse|direction|markername|hetisq", _METAL),
    Tool("PLINK 1", "a1 nmiss", _words(n="nmiss", z="stat")),
    Tool(
        "MungeSumstats", "snp chr bp a1 a2 lp|flipped|imputationbeta|imputationzscore", _words(allele="a2", other="a1")
    ),
    Tool(
        "LDAK",
        "predictor a1 a2",
        _words(error="se sd", chi_square="stat", mean_copies="centre a1mean"),
    ),
    Tool(
        "LDpred",
        "sid nt1 nt2",
        _words(allele="nt1", other="nt2", weight="ldpredbeta ldpredinfbeta updpvalbeta", raw_weight="rawbeta"),
    ),
    Tool("GCTA", "snp a1 b se", _words(beta="b")),
    Tool("MTAG", "mtagbeta mtagse", _words(beta="mtagbeta", error="mtagse", z="mtagz", p="mtagpval", n="")),
    Tool("SBayesRC", "snp a1 beta pip", _words(weight="beta", beta="", error="")),
    Tool("GCTB", "name a1 a1effect pip", _words(id="name", weight="a1effect", beta="", error="")),
    Tool(
        "FinnGen",
        "ref alt allinvvarmetabeta",
        _words(
            beta="allinvvarmetabeta",
            error="allinvvarmetasebeta",
            p="allinvvarmetap",
            log_p="allinvvarmetamlogp",
            alt_frequency="fgafalt finngenafalt",
        ),
    ),
    Tool("GWAMA", "rsnumber referenceallele otherallele", _words(allele="referenceallele", error="se", z="z")),
    Tool(
        "SNPTEST",
        "allelea alleleb frequentistaddpvalue",
        _words(
            allele="alleleb",
            other="allelea",
            beta="frequentistaddbeta1",
            error="frequentistaddse1",
            p="frequentistaddpvalue",
            n="alltotal",
            cases="casestotal",
            controls="controlstotal",
        ),
    ),
]
KNOWN_NAMES = frozenset(
    name
    for names in [
        *_USUAL.values(),
        *(names for tool in _TOOLS for names in tool.names.values()),
        *_NUMBERED.values(),
        *(_NUMBERED, _SAID_TO_BE_EFFECT, _SAID_TO_BE_OTHER),
    ]
    for name in names
)
_WITHOUT_HEADER = {3: ["id", "allele", "weight"], 6: ["chrom", "id", "pos", "allele", "other", "weight"]}  # PRS-CS.
# Naming one of a group is a choice among them.
_RIVALS = [
    (*EFFECTS, *BY_COPIES),
    ("p", "log_p"),
    ("frequency", "likely_frequency", "alt_frequency", "mean_copies"),
    ("n", "n_effective", "half_n_effective", "cases", "controls"),
]


@dataclass(frozen=True)
class Layout:
    """columns: each role's column. named: those that the user named. tool: the program that the header gives away.

    doubt: why the effect allele cannot be told, for readers that need it.
    """

    columns: dict[str, str]
    named: Mapping[str, Sequence[str]]
    tool: str | None = None
    doubt: str | None = None

    def has(self, *roles: str) -> bool:
        """Any of them."""
        return any(role in self.columns for role in roles)


def find_layout(table: LongTable, header: Sequence[str], given: Mapping[str, Sequence[str]]) -> Layout:
    """`header` is the table's, or for a GWAS-VCF the names of its fields. `given` are the user's namings."""
    named = {role: [_column(table, header, role, name) for name in names] for role, names in given.items()}
    if several := [role for role, names in named.items() if len(names) > 1 and role != "weight"]:
        raise InputError(f"--columns names two columns as the {several[0]} of {table.path}. Name one.")
    chosen = {role: names[0] for role, names in named.items() if names}
    if not table.has_header:
        usual = dict(zip(_WITHOUT_HEADER.get(len(header), []), header, strict=False))
        free = {role: column for role, column in usual.items() if column not in chosen.values()}
        return Layout(_overridden(free, named), named)
    present = {simplified(column): column for column in reversed(header)}
    tool = next((tool for tool in _TOOLS if tool.wrote(present)), Tool("", ""))
    allele, other, doubt = _alleles(present, tool, chosen)
    names = {**_USUAL, **tool.names, "allele": [allele], "other": [other]}
    for role, patterns in _OF_ALLELE.items():
        names[role] = [*names[role], *_of_allele(allele, patterns)]
    taken = {column for role, columns in named.items() for column in columns if role not in ("allele", "other")}
    columns = {}
    for role, some in names.items():
        if matches := [present[name] for name in some if name in present and present[name] not in taken]:
            columns[role] = matches[0]
            if role == "id" and len(matches) > 1:
                columns["spare_id"] = matches[1]
    if controls := next((column for column in header if re.fullmatch(r"FRQ_U_\d+", column)), None):
        columns = _daner(columns, controls, is_first=allele == "a1")
    return Layout(_overridden(columns, named), named, tool.name or None, doubt)


def _column(table: LongTable, header: Sequence[str], role: str, name: str) -> str:
    """By its name in any case, or by its number."""
    alike = [column for column in header if column.lower() == name.lstrip("#").lower()]
    if name in header or len(alike) == 1:
        return name if name in header else alike[0]
    if name.isdecimal() and 1 <= int(name) <= len(header):
        return header[int(name) - 1]
    raise InputError(
        f"--columns names {name!r}, and {table.path} has no such column. It has {examples(header, 20)}. "
        f"To name a column of one file only, write FILE:{role}={name}."
    )


def _overridden(columns: dict[str, str], named: Mapping[str, Sequence[str]]) -> dict[str, str]:
    displaced = {role for group in _RIVALS if any(named.get(rival) for rival in group) for role in group}
    if "frequency" in named:
        displaced |= {"likely_frequency", "alt_frequency", "mean_copies"}
    if named.get("cases") and "controls" not in named:
        displaced -= {"n", "controls"}
    if "id" in named:
        displaced |= {"spare_id", "harmonised_id"}
    kept = {role: column for role, column in columns.items() if role not in named and role not in displaced}
    return kept | {role: names[0] for role, names in named.items() if names}


def _of_allele(allele: str, patterns: Sequence[str]) -> list[str]:
    spellings = [f"a{allele[-1]}", f"allele{allele[-1]}"] if re.fullmatch(r"a(llele)?\d", allele) else []
    names = [pattern.format(name) for pattern in patterns for name in spellings]
    # A bare number is an allele's only in Freq1 and AF1: beta1 and beta2 are two scores.
    return [*names, f"freq{allele[-1]}", f"af{allele[-1]}"] if spellings and "freq{}" in patterns else names


def _alleles(present: Mapping[str, str], tool: Tool, chosen: Mapping[str, str]) -> tuple[str, str, str | None]:
    """The simplified names of the effect allele and of the other, each empty if there is none, and any doubt."""

    def first(names: Sequence[str]) -> str:
        return next((name for name in names if name in present), "")

    def is_meant(name: str, *roles: str) -> bool:
        return any(first(_of_allele(name, _OF_ALLELE[role])) for role in roles)

    allele = first([*tool.names.get("allele", []), *_SAID_TO_BE_EFFECT, *_NUMBERED])
    partners = [*tool.names.get("other", []), *_SAID_TO_BE_OTHER, *_NUMBERED.get(allele, ["a2", "a0"])]
    other, doubt = first([name for name in partners if name != allele]), None
    if "allele" in chosen or "other" in chosen:
        wanted, unwanted = (simplified(chosen.get(role, "")) for role in ("allele", "other"))
        if (wanted and wanted == other) or (unwanted and unwanted == allele):
            allele, other = other, allele
        return wanted or allele, unwanted or other, None
    unsaid = not allele or allele in _NUMBERED  # It would be A1 or ALT, by custom alone.
    if unsaid and (rival := first([name for name in present if _MAY_BE_EFFECT.fullmatch(name)])):
        doubt = (
            f"has a column {present[rival]} that may be the effect allele. Say which is, with --columns allele=NAME."
        )
    elif allele in _NUMBERED and other and "allele" not in tool.names:
        if is_meant(other, "beta", "ratio", "z") and not is_meant(allele, "beta", "ratio", "z"):
            allele, other = other, allele
        elif not is_meant(allele, *_OF_ALLELE) and (is_meant(other, "frequency") or other == "allele2"):
            # Of Allele1 and Allele2, METAL means the first, and SAIGE the second.
            doubt = (
                f"does not say whether its effects are those of {present[allele]} or of {present[other]}, and "
                f"programs differ. Say which, with --columns allele={present[allele]} or allele={present[other]}."
            )
    return allele, other, doubt


def _daner(columns: dict[str, str], controls: str, is_first: bool) -> dict[str, str]:
    """Ricopili's layout has A1's frequency in controls. Its older Neff was half the effective size."""
    if "cases" in columns:
        columns = {role: column for role, column in columns.items() if role != "n_effective"}
    return columns | {"frequency": controls} if is_first else columns
