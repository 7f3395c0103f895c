<!-- Two roles, and a user for each, for users.d/. See docs/guides/production.md. -->
<clickhouse>
    <profiles>
        <reader>
            <profile>icefence</profile>
            <readonly>1</readonly>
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
            <password from_env="BI_PASSWORD"/>
            <profile>reader</profile>
            <grants>
                <query>GRANT analyst</query>
            </grants>
        </bi>
        <etl>
            <password from_env="ETL_PASSWORD"/>
            <profile>icefence</profile>
            <grants>
                <query>GRANT engineer</query>
            </grants>
        </etl>
    </users>
</clickhouse>
