"""What RDKit says about a list of SMILES. Worker processes import this, so it loads nothing heavy."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from typing import Any

import numpy as np

from ...errors import import_extra

MAX_ATOMS = 1000
MAX_CHARACTERS = 10_000
ATOM_CODES = (120, 5, 12, 13, 10, 6, 8, 2, 2)
"""GOOD's coding, with a spare category where a value can lie beyond it: the element, chirality, degree, charge + 5,
hydrogens, radical electrons, hybridisation, and whether the atom is aromatic and in a ring."""
BOND_CODES = (5, 7, 2, 2)
"""The type, the stereo, and whether the bond is conjugated. Last, beyond GOOD's, whether it is in a ring."""
FINGERPRINT_BITS = 2048
_COUNTS = (
    *("NumLipinskiHBD", "NumLipinskiHBA", "NumHBD", "NumHBA", "NumRotatableBonds", "NumAmideBonds", "NumHeteroatoms"),
    *("NumRings", "NumAromaticRings", "NumAliphaticRings", "NumAromaticHeterocycles", "NumSaturatedHeterocycles"),
    *("ExactMolWt", "TPSA", "LabuteASA", "FractionCSP3", "HallKierAlpha", "Chi0v", "Chi1v", "Kappa1", "Kappa2"),
)
_VECTORS = ("CalcCrippenDescriptors", "SlogP_VSA_", "SMR_VSA_", "PEOE_VSA_", "MQNs_")

Arrays = dict[str, np.ndarray]


@cache
def rdkit(module: str = "Chem") -> Any:
    import_extra("rdkit", "chem", "Reading molecules")
    return import_extra(f"rdkit.{module}", "chem", "Reading molecules")


def parse(smiles: str, any_valence: bool = True) -> Any:
    """The molecule, or in words why there is none. Older versions of RDKit allowed more valences."""
    chem = rdkit()
    if not smiles:
        return "the SMILES is empty"
    if len(smiles) > MAX_CHARACTERS:
        return f"the SMILES has {len(smiles):,} characters, and the limit is {MAX_CHARACTERS:,}"
    if not smiles.isascii():  # RDKit would read what comes before such a character, and drop the rest
        return "the SMILES holds a character that is not ASCII"
    with rdkit("rdBase").BlockLogs() as _:
        small = len(smiles) <= MAX_ATOMS
        if small and (molecule := chem.MolFromSmiles(smiles, _settings(True))) is not None:
            return molecule if molecule.GetNumAtoms() else "the SMILES has no atom"
        if (molecule := chem.MolFromSmiles(smiles, _settings(False))) is None:
            has_space = len(smiles.partition("|")[0].split()) > 1
            return "the SMILES is not valid" + ": it holds a space, perhaps before a name" * has_space
        if molecule.GetNumHeavyAtoms() > MAX_ATOMS:
            return f"the molecule has {molecule.GetNumHeavyAtoms():,} atoms, and the limit is {MAX_ATOMS:,}"
        if not (problems := chem.DetectChemistryProblems(molecule)):
            return chem.MolFromSmiles(smiles, _settings(True)) or "the SMILES is not valid"
        others = chem.SANITIZE_ALL ^ chem.SANITIZE_PROPERTIES
        molecule = chem.RemoveHs(molecule, sanitize=False)
        molecule.UpdatePropertyCache(strict=False)
        if any_valence and not chem.SanitizeMol(molecule, others, catchErrors=True):
            return molecule
        return f"the SMILES is no valid molecule: {' '.join(problems[0].Message().split()).rstrip('.')}"


@cache
def _settings(sanitize: bool) -> Any:
    settings = rdkit().SmilesParserParams()
    settings.parseName = False  # or "CC O" would be ethane, named O
    settings.sanitize = settings.removeHs = sanitize
    return settings


def graphs(smiles: Sequence[str], any_valence: bool) -> Arrays:
    """The arrays of `PackedGraphs` for the molecules that can be read, and a `reason` for each that cannot."""
    chem, atoms, bonds, sizes, reasons = rdkit(), list[int](), list[int](), [], []
    kinds = (
        getattr(chem.HybridizationType, name) for name in ("UNSPECIFIED", "S", "SP", "SP2", "SP3", "SP3D", "SP3D2")
    )
    hybrids = {kind: code for code, kind in enumerate(kinds)}
    types = {
        getattr(chem.BondType, name): code for code, name in enumerate(("SINGLE", "DOUBLE", "TRIPLE", "AROMATIC"), 1)
    }
    for molecule in (parse(one, any_valence) for one in smiles):
        reasons.append(molecule if isinstance(molecule, str) else "")
        if reasons[-1]:
            continue
        sizes.append((molecule.GetNumAtoms(), molecule.GetNumBonds()))
        for atom in map(molecule.GetAtomWithIdx, range(sizes[-1][0])):  # twice as fast as GetAtoms
            atoms += (
                *(atom.GetAtomicNum(), min(atom.GetChiralTag(), 3), atom.GetTotalDegree(), atom.GetFormalCharge() + 5),
                *(atom.GetTotalNumHs(), atom.GetNumRadicalElectrons(), hybrids.get(atom.GetHybridization(), 7)),
                *(atom.GetIsAromatic(), atom.IsInRing()),
            )
        for bond in map(molecule.GetBondWithIdx, range(sizes[-1][1])):
            bonds += (
                *(bond.GetBeginAtomIdx(), bond.GetEndAtomIdx(), types.get(bond.GetBondType(), 0), bond.GetStereo()),
                *(bond.GetIsConjugated(), bond.IsInRing()),
            )
    x, edges = np.array(atoms, np.int16).reshape(-1, len(ATOM_CODES)), np.array(bonds, np.int16).reshape(-1, 6)
    return {
        "x": np.where((x < 0) | (x >= ATOM_CODES), np.array(ATOM_CODES) - 1, x).astype(np.uint8),
        "edges": edges[:, :2],
        "edge_attr": edges[:, 2:].astype(np.uint8),
        "sizes": np.array(sizes, np.int32).reshape(-1, 2),
        "reason": np.array(reasons, str),
    }


def scaffolds(smiles: Sequence[str], chirality: bool) -> Arrays:
    """Bemis and Murcko's, which is empty for a molecule without rings."""
    core = rdkit("Chem.Scaffolds.MurckoScaffold").GetScaffoldForMol

    def scaffold(molecule: Any) -> str:
        try:
            return rdkit().MolToSmiles(core(molecule), isomericSmiles=chirality)
        except ValueError:  # a valence that this RDKit refuses
            return rdkit().MolToSmiles(rdkit().MurckoDecompose(molecule), isomericSmiles=chirality)

    with rdkit("rdBase").BlockLogs() as _:
        return _texts(map(scaffold, _molecules(smiles)))


def canonical(smiles: Sequence[str]) -> Arrays:
    return _texts(map(rdkit().MolToSmiles, _molecules(smiles)))


def fingerprints(smiles: Sequence[str], with_descriptors: bool) -> Arrays:
    """Morgan counts of radius 2, as the parts of a CSR matrix. The `descriptors` are RDKit's quick ones."""
    morgan = rdkit("Chem.rdFingerprintGenerator").GetMorganGenerator(radius=2, fpSize=FINGERPRINT_BITS)
    module = rdkit("Chem.rdMolDescriptors")
    counts, vectors = [getattr(module, f"Calc{name}") for name in _COUNTS], [getattr(module, name) for name in _VECTORS]
    found, descriptors = [], []
    with rdkit("rdBase").BlockLogs() as _:
        for molecule in _molecules(smiles):
            found.append(morgan.GetCountFingerprint(molecule).GetNonzeroElements())
            if with_descriptors:
                descriptors.append([*(of(molecule) for of in counts), *(v for of in vectors for v in of(molecule))])
    return {
        "lengths": np.array(list(map(len, found))),
        "bits": np.array([bit for one in found for bit in one], np.int16),
        "counts": np.array([count for one in found for count in one.values()], np.int16),
        "descriptors": np.array(descriptors or np.zeros((len(found), 0)), np.float32),
    }


def without_each_part(smiles: str) -> Iterator[tuple[str, int, str, str]]:
    """Whether it is one of the `atoms` or `bonds`, its index and name, and what is left. Hydrogens close the gaps."""
    chem, molecule = rdkit(), next(_molecules([smiles]))
    with rdkit("rdBase").BlockLogs() as _:
        chem.Kekulize(molecule, clearAromaticFlags=True)  # an opened ring cannot be aromatic
    names = [f"{atom.GetSymbol()}{atom.GetIdx()}" for atom in molecule.GetAtoms()]
    bonds = [(bond.GetBeginAtomIdx(), bond.GetEndAtomIdx()) for bond in molecule.GetBonds()]
    for index, name in enumerate(names):
        (rest := chem.RWMol(molecule)).RemoveAtom(index)
        yield "atoms", index, name, _closed(rest)
    for index, ends in enumerate(bonds):
        (rest := chem.RWMol(molecule)).RemoveBond(*ends)
        yield "bonds", index, "-".join(names[end] for end in ends), _closed(rest)


def _closed(molecule: Any) -> str:
    for atom in molecule.GetAtoms():
        atom.SetNoImplicit(atom.GetNumRadicalElectrons() > 0)
    molecule.UpdatePropertyCache(strict=False)
    return str(rdkit().MolToSmiles(molecule))


def drawing(smiles: str, atoms: Mapping[int, float] | None = None, bonds: Mapping[int, float] | None = None) -> str:
    """As SVG. With effects, the atoms are numbered, and those that raise a prediction are red and others blue."""
    effects, molecule = (atoms or {}, bonds or {}), next(_molecules([smiles]))
    largest = max((abs(effect) for some in effects for effect in some.values()), default=0) or 1

    def colour(effect: float) -> tuple[float, ...]:
        pale = 1 - 0.6 * abs(effect) / largest
        return (1, pale, pale) if effect > 0 else (pale, pale, 1)

    drawer = rdkit("Chem.Draw.rdMolDraw2D").MolDraw2DSVG(*((260, 180) if atoms is None else (640, 400)))
    drawer.drawOptions().addAtomIndices = atoms is not None
    drawer.DrawMolecule(
        molecule, *map(list, effects), *({at: colour(one) for at, one in some.items()} for some in effects)
    )
    drawer.FinishDrawing()
    return str(drawer.GetDrawingText())


def _molecules(smiles: Sequence[str]) -> Iterator[Any]:
    """One that came with its graph, and that RDKit cannot read, is an empty molecule here."""
    return (rdkit().Mol() if isinstance(one, str) else one for one in map(parse, smiles))


def _texts(texts: Iterator[str]) -> Arrays:
    return {"text": np.frombuffer("\n".join(texts).encode(), np.uint8)}
