<!--
    The settings profile "icefence": it enables eval(), and locks off every way in which ClickHouse
    itself changes an Iceberg table. Put this file in users.d/, and give the profile to users and
    to the definers of views. See docs/access.md.
-->
<clickhouse>
    <profiles>
        <icefence>
            <allow_experimental_eval_table_function>1</allow_experimental_eval_table_function>

            <allow_insert_into_iceberg>0</allow_insert_into_iceberg>
            <allow_experimental_iceberg_compaction>0</allow_experimental_iceberg_compaction>
            <allow_experimental_cleanup_old_data_files_compaction>0</allow_experimental_cleanup_old_data_files_compaction>
            <allow_experimental_expire_snapshots>0</allow_experimental_expire_snapshots>
            <allow_iceberg_remove_orphan_files>0</allow_iceberg_remove_orphan_files>
            <iceberg_delete_data_on_drop>0</iceberg_delete_data_on_drop>

            <constraints>
                <allow_insert_into_iceberg><const/></allow_insert_into_iceberg>
                <allow_experimental_iceberg_compaction><const/></allow_experimental_iceberg_compaction>
                <allow_experimental_cleanup_old_data_files_compaction><const/></allow_experimental_cleanup_old_data_files_compaction>
                <allow_experimental_expire_snapshots><const/></allow_experimental_expire_snapshots>
                <allow_iceberg_remove_orphan_files><const/></allow_iceberg_remove_orphan_files>
                <iceberg_delete_data_on_drop><const/></iceberg_delete_data_on_drop>
            </constraints>
        </icefence>
    </profiles>
</clickhouse>
