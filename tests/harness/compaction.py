"""A compaction, which PyIceberg has no call for."""

from pyiceberg.io.pyarrow import _dataframe_to_data_files
from pyiceberg.table import Table
from pyiceberg.table.snapshots import Operation
from pyiceberg.table.update import AddSnapshotUpdate


def compact(table: Table) -> None:
    """Rewrites all data files in one `replace` snapshot."""
    scan = table.refresh().scan()
    old, rows = [task.file for task in scan.plan_files()], scan.to_arrow()
    transaction = table.transaction()
    with transaction.update_snapshot().overwrite() as rewrite:
        for file in old:
            rewrite.delete_data_file(file)
        for file in _dataframe_to_data_files(table.metadata, rows, table.io):
            rewrite.append_data_file(file)
    for update in transaction._updates:
        if isinstance(update, AddSnapshotUpdate) and update.snapshot.summary:
            object.__setattr__(update.snapshot.summary, "operation", Operation.REPLACE)
    transaction.commit_transaction()
