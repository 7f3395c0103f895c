<!--
    Two roles, and a user for each, for users.d/. See docs/guides/production.md.

    No known password has the hash of zeros. Replace it with what this prints:
        printf %s 'PASSWORD' | sha256sum
-->
<clickhouse>
    <profiles>
        <reader>
            <profile>icefence</profile>
            <readonly>1</readonly>
            <!-- Drivers find tables and columns in system.tables and system.columns. -->
            <show_data_lake_catalogs_in_system_tables>1</show_data_lake_catalogs_in_system_tables>
        </reader>
    </profiles>
    <roles>
        <analyst>
            <grants>
                <query>GRANT SELECT ON lake.`shop.orders`</query>
            </grants>
        </analyst>
        <engineer>
            <grants>
                <query>GRANT SELECT ON lake.*</query>
                <query>GRANT CREATE TEMPORARY TABLE, S3 ON *.*</query>
                <query>GRANT NAMED COLLECTION ON icefence</query>
            </grants>
        </engineer>
    </roles>
    <users>
        <bi>
            <password_sha256_hex>0000000000000000000000000000000000000000000000000000000000000000</password_sha256_hex>
            <profile>reader</profile>
            <grants>
                <query>GRANT analyst</query>
            </grants>
        </bi>
        <etl>
            <password_sha256_hex>0000000000000000000000000000000000000000000000000000000000000000</password_sha256_hex>
            <profile>icefence</profile>
            <grants>
                <query>GRANT engineer</query>
            </grants>
        </etl>
    </users>
</clickhouse>
