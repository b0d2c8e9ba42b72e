"""Measures the facts that the checks of runs judge. It loads their code only if there are runs."""

from typing import TYPE_CHECKING

from msgspec.structs import replace

from pava.curate.attempts import EPISODE
from pava.curate.model import Fault
from pava.features.facts import Facts
from pava.features.runs.model import RunFacts as RunFacts

if TYPE_CHECKING:
    from pava.features.runs.episodes import Rollouts


def measure(facts: Facts) -> RunFacts | None:
    project, index, curation = facts.project, facts.index, facts.curation
    required = project.contract.require.ranking
    if project.contract.runs is None:
        if required:
            raise project.error(("require", "ranking"), "this needs a `runs:` section")
        return None
    from pava.features.runs import episodes, ranking

    rollouts = episodes.Rollouts(project, index, curation)
    verdicts = ranking.judge(rollouts, required) if required else ()
    return replace(inspect(rollouts), ranking=verdicts)


def inspect(rollouts: "Rollouts") -> RunFacts:
    from pava.features.runs import coverage, duplicates, provenance

    every = rollouts.all_records
    gaps = (Fault.among(every["id"], every[k].is_null(), k) for k in EPISODE)
    unnamed = tuple(filter(None, gaps))
    if rollouts.records.is_empty():
        return RunFacts(0, unnamed)
    completions = duplicates.Completions(rollouts)
    return RunFacts(
        records=rollouts.records.height,
        unnamed=unnamed,
        arms=tuple(coverage.arms(rollouts, completions)),
        duplicates=completions.duplicates(),
        writers=completions.writers(),
        error_gaps=tuple(coverage.error_gaps(rollouts.episodes)),
        frozen=tuple(provenance.frozen(rollouts)),
        baseline=rollouts.baseline,
        borrowed_baseline=provenance.borrowed_baseline(rollouts),
        with_components=int((rollouts.counted["mask"] != "").sum()),
        injection=provenance.injection_faults(rollouts) if rollouts.runs.components else (),
        holdout=provenance.holdout(rollouts),
    )
