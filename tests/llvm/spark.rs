//! The fleet merge, on two real executor processes.

use crate::support::{history, project_file};

#[test]
#[ignore = "needs Spark"]
fn the_fleet_exports_what_one_machine_does() {
    let sandbox = history::full();
    sandbox.sh(&format!(
        "$MEMPROF export --parquet -o fleet
        export SPARK_LOCAL_IP=127.0.0.1 SPARK_SCALA_VERSION=2.13 SPARK_WORKER_DIR=$PWD/workers
        spark-submit --master 'local-cluster[2,1,1024]' --conf spark.sql.shuffle.partitions=2 --conf spark.ui.enabled=false \
            --conf spark.log.level=OFF '{}' \"file://$PWD/fleet\" \"$PWD/sums\" --since 2026-01-02 --until 2026-01-09 >&2
        $MEMPROF ingest sums --db sums.db
        cmp <($MEMPROF export --indexed --for-llvm 22 --runs 2..6 -o -) <($MEMPROF export --indexed --for-llvm 22 --db sums.db -o -)",
        project_file("queries/spark/fleet_merge.py").display()
    ));
    assert_eq!(
        sandbox.rows("top --by inclusive --db sums.db"),
        sandbox.rows("top --by inclusive --runs 2..6")
    );
    assert_eq!(sandbox.rows("query untouched-bytes --db sums.db")[0][3], 24);
}
