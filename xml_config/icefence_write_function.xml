<!--
    icefence's write functions. Install them only where SQL should commit: every ClickHouse user may
    call them, even under EXPLAIN or readonly = 1. They take only files under the staging-prefix of
    a table that is also in sql.tables, so write access to that prefix is the permission.

    A call gives up after 60 s and then finishes the requests under way. Keep command_read_timeout
    well above that, so that the outcome is reported.
-->
<functions>
    <!-- Commits the files that a location or pattern names, at most once per batch id. -->
    <function>
        <name>iceberg_commit</name>
        <argument><name>table</name><type>String</type></argument>
        <argument><name>files</name><type>String</type></argument>
        <argument><name>batch_id</name><type>String</type></argument>
        <return_type>Tuple(status String, snapshot_id Nullable(Int64), added_files Int64, added_records Int64, rolled_back Nullable(Bool), warning String)</return_type>
        <type>executable_pool</type>
        <command>icefence-udf iceberg_commit</command>
        <format>RowBinary</format>
        <send_chunk_header>true</send_chunk_header>
        <pool_size>8</pool_size>
        <max_command_execution_time>120</max_command_execution_time>
        <command_read_timeout>120000</command_read_timeout>
        <stderr_reaction>throw</stderr_reaction>
        <deterministic>false</deterministic>
    </function>

    <!-- The same, without the last two members, and so without warnings. -->
    <function>
        <name>iceberg_register</name>
        <argument><name>table</name><type>String</type></argument>
        <argument><name>files</name><type>String</type></argument>
        <argument><name>batch_id</name><type>String</type></argument>
        <return_type>Tuple(status String, snapshot_id Nullable(Int64), added_files Int64, added_records Int64)</return_type>
        <type>executable_pool</type>
        <command>icefence-udf iceberg_register</command>
        <format>RowBinary</format>
        <send_chunk_header>true</send_chunk_header>
        <pool_size>8</pool_size>
        <max_command_execution_time>120</max_command_execution_time>
        <command_read_timeout>120000</command_read_timeout>
        <stderr_reaction>throw</stderr_reaction>
        <deterministic>false</deterministic>
    </function>

    <!-- iceberg_commit, but the files replace their partitions. Needs sql-replace-partitions. -->
    <function>
        <name>iceberg_replace_partitions</name>
        <argument><name>table</name><type>String</type></argument>
        <argument><name>files</name><type>String</type></argument>
        <argument><name>batch_id</name><type>String</type></argument>
        <return_type>Tuple(status String, snapshot_id Nullable(Int64), added_files Int64, added_records Int64, rolled_back Nullable(Bool), warning String, removed_files Int64, removed_records Int64, previous_snapshot_id Nullable(Int64))</return_type>
        <type>executable_pool</type>
        <command>icefence-udf iceberg_replace_partitions</command>
        <format>RowBinary</format>
        <send_chunk_header>true</send_chunk_header>
        <pool_size>8</pool_size>
        <max_command_execution_time>120</max_command_execution_time>
        <command_read_timeout>120000</command_read_timeout>
        <stderr_reaction>throw</stderr_reaction>
        <deterministic>false</deterministic>
    </function>
</functions>
