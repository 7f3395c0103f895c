<!-- The two users of definer_view.sql, for users.d/. See docs/access.md. -->
<clickhouse>
    <users>
        <!-- Views run with this user's rights. No known password has this hash. -->
        <iceberg_owner>
            <password_sha256_hex>0000000000000000000000000000000000000000000000000000000000000000</password_sha256_hex>
            <profile>icefence</profile>
            <grants>
                <query>GRANT CREATE TEMPORARY TABLE, S3 ON *.*</query>
                <query>GRANT NAMED COLLECTION ON lake</query>
            </grants>
        </iceberg_owner>

        <analyst>
            <password from_env="ANALYST_PASSWORD"/>
            <profile>icefence</profile>
            <grants>
                <query>GRANT SELECT ON shop.orders</query>
            </grants>
        </analyst>
    </users>
</clickhouse>
