<!--
    icefence's read functions. Put this file beside ClickHouse's config.xml, and icefence-udf in
    user_scripts_path.

    Keep command_read_timeout above icefence's timeout-ms (8,000 by default), so that a silent
    catalog is reported by name. Never declare these functions deterministic: the query cache
    would then serve an old head.
-->
<functions>
    <!-- The verified head of a table, branch, tag or snapshot. -->
    <function>
        <name>iceberg_head</name>
        <argument><name>table</name><type>String</type></argument>
        <return_type>Tuple(metadata_location String, table_uuid String, snapshot_id Nullable(Int64), sequence_number Nullable(Int64), ref String, committed_at Nullable(DateTime64(3, 'UTC')), total_records Nullable(Int64), format_version UInt8, verified String)</return_type>
        <type>executable_pool</type>
        <command>icefence-udf iceberg_head</command>
        <format>RowBinary</format>
        <send_chunk_header>true</send_chunk_header>
        <pool_size>16</pool_size>
        <command_read_timeout>10000</command_read_timeout>
        <stderr_reaction>throw</stderr_reaction>
        <deterministic>false</deterministic>
    </function>

    <!-- The same, with a failure in the last field instead of a failed query. -->
    <function>
        <name>iceberg_head_or_error</name>
        <argument><name>table</name><type>String</type></argument>
        <return_type>Tuple(metadata_location String, table_uuid String, snapshot_id Nullable(Int64), sequence_number Nullable(Int64), ref String, committed_at Nullable(DateTime64(3, 'UTC')), total_records Nullable(Int64), format_version UInt8, verified String, error String)</return_type>
        <type>executable_pool</type>
        <command>icefence-udf iceberg_head_or_error</command>
        <format>RowBinary</format>
        <send_chunk_header>true</send_chunk_header>
        <pool_size>16</pool_size>
        <command_read_timeout>10000</command_read_timeout>
        <stderr_reaction>throw</stderr_reaction>
        <deterministic>false</deterministic>
    </function>

    <!-- A SELECT of the verified head, for eval(). -->
    <function>
        <name>iceberg_safe_attach</name>
        <argument><name>table</name><type>String</type></argument>
        <return_type>String</return_type>
        <type>executable_pool</type>
        <command>icefence-udf iceberg_safe_attach</command>
        <format>RowBinary</format>
        <send_chunk_header>true</send_chunk_header>
        <pool_size>16</pool_size>
        <command_read_timeout>10000</command_read_timeout>
        <stderr_reaction>throw</stderr_reaction>
        <deterministic>false</deterministic>
    </function>

    <!-- The same, but fails unless snapshot_id is the head of the ref. -->
    <function>
        <name>iceberg_attach_if_head</name>
        <argument><name>table</name><type>String</type></argument>
        <argument><name>snapshot_id</name><type>Int64</type></argument>
        <return_type>String</return_type>
        <type>executable_pool</type>
        <command>icefence-udf iceberg_attach_if_head</command>
        <format>RowBinary</format>
        <send_chunk_header>true</send_chunk_header>
        <pool_size>16</pool_size>
        <command_read_timeout>10000</command_read_timeout>
        <stderr_reaction>throw</stderr_reaction>
        <deterministic>false</deterministic>
    </function>

    <!-- A SELECT of the rows appended after a snapshot. -->
    <function>
        <name>iceberg_changes</name>
        <argument><name>table</name><type>String</type></argument>
        <argument><name>after_snapshot_id</name><type>Int64</type></argument>
        <return_type>String</return_type>
        <type>executable_pool</type>
        <command>icefence-udf iceberg_changes</command>
        <format>RowBinary</format>
        <send_chunk_header>true</send_chunk_header>
        <pool_size>16</pool_size>
        <command_read_timeout>10000</command_read_timeout>
        <stderr_reaction>throw</stderr_reaction>
        <deterministic>false</deterministic>
    </function>

    <!-- The same, with options such as 'skip-deletes, marker'. -->
    <function>
        <name>iceberg_changes_with</name>
        <argument><name>table</name><type>String</type></argument>
        <argument><name>after_snapshot_id</name><type>Int64</type></argument>
        <argument><name>options</name><type>String</type></argument>
        <return_type>String</return_type>
        <type>executable_pool</type>
        <command>icefence-udf iceberg_changes_with</command>
        <format>RowBinary</format>
        <send_chunk_header>true</send_chunk_header>
        <pool_size>16</pool_size>
        <command_read_timeout>10000</command_read_timeout>
        <stderr_reaction>throw</stderr_reaction>
        <deterministic>false</deterministic>
    </function>

    <!-- A SELECT of the rows that match a filter, over only the files that can hold them. -->
    <function>
        <name>iceberg_scan</name>
        <argument><name>table</name><type>String</type></argument>
        <argument><name>filter</name><type>String</type></argument>
        <return_type>String</return_type>
        <type>executable_pool</type>
        <command>icefence-udf iceberg_scan</command>
        <format>RowBinary</format>
        <send_chunk_header>true</send_chunk_header>
        <pool_size>16</pool_size>
        <command_read_timeout>10000</command_read_timeout>
        <stderr_reaction>throw</stderr_reaction>
        <deterministic>false</deterministic>
    </function>

    <!-- The table's snapshots. -->
    <function>
        <name>iceberg_history</name>
        <argument><name>table</name><type>String</type></argument>
        <return_type>Array(Tuple(snapshot_id Int64, parent_id Nullable(Int64), sequence_number Int64, committed_at DateTime64(3, 'UTC'), operation String, refs Array(String), is_ancestor Bool, added_records Nullable(Int64), deleted_records Nullable(Int64), total_records Nullable(Int64)))</return_type>
        <type>executable_pool</type>
        <command>icefence-udf iceberg_history</command>
        <format>RowBinary</format>
        <send_chunk_header>true</send_chunk_header>
        <pool_size>16</pool_size>
        <command_read_timeout>10000</command_read_timeout>
        <stderr_reaction>throw</stderr_reaction>
        <deterministic>false</deterministic>
    </function>

    <!-- The names of a namespace's tables; '' lists the whole catalog. -->
    <function>
        <name>iceberg_tables</name>
        <argument><name>namespace</name><type>String</type></argument>
        <return_type>Array(String)</return_type>
        <type>executable_pool</type>
        <command>icefence-udf iceberg_tables</command>
        <format>RowBinary</format>
        <send_chunk_header>true</send_chunk_header>
        <pool_size>16</pool_size>
        <command_read_timeout>10000</command_read_timeout>
        <stderr_reaction>throw</stderr_reaction>
        <deterministic>false</deterministic>
    </function>

    <!-- The table's data files and delete files. -->
    <function>
        <name>iceberg_files</name>
        <argument><name>table</name><type>String</type></argument>
        <return_type>Array(Tuple(path String, content String, format String, partition Map(String, Nullable(String)), spec_id Int64, records Int64, bytes Int64, snapshot_id Int64, sequence_number Int64))</return_type>
        <type>executable_pool</type>
        <command>icefence-udf iceberg_files</command>
        <format>RowBinary</format>
        <send_chunk_header>true</send_chunk_header>
        <pool_size>16</pool_size>
        <command_read_timeout>10000</command_read_timeout>
        <stderr_reaction>throw</stderr_reaction>
        <deterministic>false</deterministic>
    </function>

    <!-- The table's partitions. -->
    <function>
        <name>iceberg_partitions</name>
        <argument><name>table</name><type>String</type></argument>
        <return_type>Array(Tuple(partition Map(String, Nullable(String)), spec_id Int64, data_files Int64, records Int64, bytes Int64, delete_files Int64, delete_records Int64))</return_type>
        <type>executable_pool</type>
        <command>icefence-udf iceberg_partitions</command>
        <format>RowBinary</format>
        <send_chunk_header>true</send_chunk_header>
        <pool_size>16</pool_size>
        <command_read_timeout>10000</command_read_timeout>
        <stderr_reaction>throw</stderr_reaction>
        <deterministic>false</deterministic>
    </function>

    <!-- The table's properties. -->
    <function>
        <name>iceberg_properties</name>
        <argument><name>table</name><type>String</type></argument>
        <return_type>Map(String, String)</return_type>
        <type>executable_pool</type>
        <command>icefence-udf iceberg_properties</command>
        <format>RowBinary</format>
        <send_chunk_header>true</send_chunk_header>
        <pool_size>16</pool_size>
        <command_read_timeout>10000</command_read_timeout>
        <stderr_reaction>throw</stderr_reaction>
        <deterministic>false</deterministic>
    </function>

    <!-- The newest numbered batch that a writer has committed. -->
    <function>
        <name>iceberg_last_batch</name>
        <argument><name>table</name><type>String</type></argument>
        <argument><name>writer</name><type>String</type></argument>
        <return_type>Tuple(batch Nullable(Int64), epoch Int64, snapshot_id Nullable(Int64), rolled_back Nullable(Bool))</return_type>
        <type>executable_pool</type>
        <command>icefence-udf iceberg_last_batch</command>
        <format>RowBinary</format>
        <send_chunk_header>true</send_chunk_header>
        <pool_size>16</pool_size>
        <command_read_timeout>10000</command_read_timeout>
        <stderr_reaction>throw</stderr_reaction>
        <deterministic>false</deterministic>
    </function>

    <!-- The gateway's URL for the verified head, for iceberg() and icebergS3(). -->
    <function>
        <name>iceberg_url</name>
        <argument><name>table</name><type>String</type></argument>
        <return_type>String</return_type>
        <type>executable_pool</type>
        <command>icefence-udf iceberg_url</command>
        <format>RowBinary</format>
        <send_chunk_header>true</send_chunk_header>
        <pool_size>16</pool_size>
        <command_read_timeout>10000</command_read_timeout>
        <stderr_reaction>throw</stderr_reaction>
        <deterministic>false</deterministic>
    </function>

    <!-- The same URL for every call by one query; iceberg_query_url.sql fills in the query. -->
    <function>
        <name>iceberg_url_for_query</name>
        <argument><name>table</name><type>String</type></argument>
        <argument><name>query_id</name><type>String</type></argument>
        <argument><name>query_start_ms</name><type>Int64</type></argument>
        <return_type>String</return_type>
        <type>executable_pool</type>
        <command>icefence-udf iceberg_url_for_query</command>
        <format>RowBinary</format>
        <send_chunk_header>true</send_chunk_header>
        <pool_size>16</pool_size>
        <command_read_timeout>10000</command_read_timeout>
        <stderr_reaction>throw</stderr_reaction>
        <deterministic>false</deterministic>
    </function>
</functions>
