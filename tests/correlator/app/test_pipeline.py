from stallscope_collector import wire
from stallscope_correlator.app.pipeline import Pipeline
from stallscope_correlator.serving.reports.results import results
from stallscope_correlator.store.query import open_views
from stallscope_correlator.store.writer import open_store
from tests.support.scenes import BEGAN, batches, phase, spans


def test_a_stall_is_published_while_it_lasts_and_a_failing_stage_holds_up_no_other(tmp_path):
    bodies = [wire.encode(batch) for batch in batches(phase("resnet", 40) + phase("slow disk", 10))]
    with open_store(tmp_path) as store:
        pipeline = Pipeline(store, startup_grace_s=600, now=lambda: BEGAN + 51)
        pipeline.log.append(bodies)
        (tmp_path / "states").write_text("in the way")
        pipeline.cycle()
        with open_views(tmp_path) as views:
            assert (views.sql("SELECT count(*) FROM gpu").fetchall(), results(views).stalls) == ([(50,)], [])
        assert +pipeline.failures == {"analysis": 1}

        (tmp_path / "states").unlink()
        pipeline.cycle()
        with open_views(tmp_path) as views:
            found = results(views)
    assert (spans(found), found.stalls[0].ongoing) == ([("storage", 40, 50)], True)
