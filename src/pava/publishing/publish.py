"""Writes the release of a corpus that passed its gate."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

from pava.contracts import literals
from pava.core import fields, storage
from pava.core.spill import write_parquet
from pava.features.facts import Facts
from pava.gating.report import Report
from pava.lineage import manifest, store, takedowns
from pava.lineage.aliases import Aliases
from pava.publishing import attestation, build_info, card, contents, data, folder, rows
from pava.publishing.public_contract import public
from pava.publishing.public_report import public_report


def publish(facts: Facts, report: Report) -> manifest.Manifest:
    assert report.decision == "pass" and report.gated
    project, shown = facts.project, public(facts.project)
    aliases = Aliases.of(facts.curation.table, facts.index.files, len(project.contract.join))
    report = public_report(report, aliases, literals.masks(project.contract))
    with folder.replacing(project.release_dir) as draft:
        with ThreadPoolExecutor(1) as beside:  # The driver mostly waits while the workers write.
            records = beside.submit(_write_records, facts, aliases, draft)
            if facts.curation.table.spills:  # Both at once would raise the peak of memory.
                records.result()
            spool = draft.with_name("spool")
            if facts.curation.match:
                written = rows.write(_renamed(facts, aliases), draft, spool)
            else:
                written = data.write(project, facts.index, facts.curation.released, draft, spool)
            records.result()
        documents = {
            manifest.CELLS: b"".join(file.cells for file in written),
            manifest.CONTRACT: shown.text.encode(),
            manifest.LEDGER: storage.to_json(report),
        }
        documents |= contents.encode(facts)
        if entries := takedowns.load(project):
            documents[manifest.TAKEDOWNS] = takedowns.encode(takedowns.public(entries))
        for name, content in (documents | card.render(shown, report, written)).items():
            storage.write(draft / name, content)
        subjects = attestation.sha256s(draft, written)
        storage.write(draft / attestation.NAME, attestation.statement(report, subjects, shown.text))
        digests = {file.path: file.digest for file in written}
        paths = sorted(p.relative_to(draft).as_posix() for p in draft.rglob("*") if p.is_file())
        made = manifest.Manifest(
            format=manifest.FORMAT,
            name=report.name,
            version=report.version,
            rows=sum(file.rows for file in written),
            contract=storage.digest(project.text.encode()),
            contract_path=project.named_path,
            contract_verbatim=shown is project,
            inputs={
                file.path: file.digest for file in store.read(draft / manifest.LINEAGE).map.files
            },
            files={path: digests.get(path) or storage.file_digest(draft / path) for path in paths},
            columns=written[0].columns if written else {},
            data={
                file.path: manifest.Data(
                    file.pool, file.split, file.rows, file.content, file.size, file.beyond_json
                )
                for file in written
            },
            code=build_info.code(project),
            libraries=build_info.libraries(project),
            writer=storage.own_code(),
        ).checksummed()
        storage.write(draft / manifest.NAME, storage.to_json(made))
    return made


def _renamed(facts: Facts, aliases: Aliases) -> Facts:
    items = facts.curation.table
    items = items.with_columns(aliases.renamed(items[fields.ID]))
    return replace(facts, curation=replace(facts.curation, table=items))


def _write_records(facts: Facts, aliases: Aliases, draft: Path) -> None:
    """The release's lineage, audit table and answers."""
    assert facts.ledger
    index, items, audited = facts.index, facts.curation.table, facts.ledger.audited
    lineage = draft / manifest.LINEAGE
    store.write(lineage, facts.project, items, index.files, index.columns, aliases)
    audited = audited.with_columns(aliases.renamed(audited[fields.ID]))
    table = audited.select({name.removeprefix("_"): name for name in audited.columns})
    with storage.writing(draft / manifest.AUDIT) as file:
        write_parquet(table.slices(), file)
    if (answers := facts.ledger.answers).height:
        answers = answers.with_columns(aliases.renamed(answers[fields.ID]))
        with storage.writing(draft / manifest.ANSWERS) as file:
            write_parquet([answers.rename(lambda name: name.removeprefix("_"))], file)
