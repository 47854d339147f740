"""`import-jobs` and `topology`, run in this process on one data directory."""

import json
from itertools import count

from click.testing import CliRunner

from stallscope_correlator.app.cli import main
from stallscope_correlator.common.records.jobs import Grant, Job
from stallscope_correlator.store import manifest, records
from stallscope_correlator.store.database import Snapshot


class Site:
    def __init__(self, folder):
        folder.mkdir(exist_ok=True)
        self.folder, self.data, self._numbers = folder, folder / "data", count()

    def run(self, *arguments):
        return CliRunner().invoke(main, [*map(str, arguments), "--data", str(self.data)], catch_exceptions=False)

    def file(self, content, name=None):
        path = self.folder / (name or f"export{next(self._numbers)}.csv")
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    def load(self, content, *flags):
        result = self.run("import-jobs", self.file(content), *flags)
        assert result.exit_code == 0, result.output
        return result

    def topology(self, *arguments):
        result = self.run("topology", *arguments, "--format", "json")
        assert result.exit_code == 0, result.output
        return json.loads(result.stdout)

    def stored(self, kind=Job):
        found = records.active(Snapshot(self.data, manifest.read(self.data)), kind, after=-1)
        return sorted(found, key=lambda record: [str(getattr(record, name)) for name in kind.key])

    def gpu_hours(self):
        seen = {(job.cluster, job.job, job.attempt): job.seen_time for job in self.stored()}
        held = ((each, each.end_time or seen[each.cluster, each.job, each.attempt]) for each in self.stored(Grant))
        return round(sum(each.gpus * (end - each.start_time) for each, end in held) / 3600, 4)
