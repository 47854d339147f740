from stallscope_correlator.common.records.wiring import Wiring
from stallscope_correlator.store import database, records
from stallscope_correlator.store.data_files import index_of
from stallscope_correlator.store.query.catalogue import Catalogue
from stallscope_correlator.store.writer import open_store
from tests.support.history import MIDNIGHT, add, at


def test_one_connection_follows_new_nodes_wiring_and_indexes(tmp_path):
    with open_store(tmp_path) as store, database.connect() as connection:
        catalogue = Catalogue(connection)

        def ask(sql):
            catalogue.define(store.snapshot(), sql)
            return sorted(each for (each,) in connection.execute(sql).fetchall())

        for count, node in enumerate("abc", start=1):
            add(store, "host", [{"time": MIDNIGHT + count, "node": f"{node}.example.org"}])
            with store.change() as change:
                records.put(change, Wiring, [Wiring(node=node, kind="rack", part="r1", start_time=MIDNIGHT)])
                if node != "c":
                    [newest] = (file for file in change.manifest.loose if file.table == "host")
                    change.manifest.loose.remove(newest)
                    change.manifest.indexes.append(index_of([newest]))
            known = list("abc"[:count])
            assert ask("SELECT short_name(node) FROM host") == known
            assert ask(f"SELECT host FROM _agents() JOIN _wired('rack', {at(MIDNIGHT)}) USING (host)") == known
        assert ask(f"SELECT node[1] FROM host_over({at(MIDNIGHT + 1)}, {at(MIDNIGHT + 9)})") == ["b", "c"]
