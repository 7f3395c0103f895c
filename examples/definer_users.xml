<!--
    The two users of definer_view.sql, for users.d/. See docs/access.md.

    No known password has the hash of zeros. Replace the analyst's with what this prints:
        printf %s 'PASSWORD' | sha256sum
-->
<clickhouse>
    <users>
        <!-- Views run with this user's rights. Nobody logs in as it. -->
        <iceberg_owner>
            <password_sha256_hex>0000000000000000000000000000000000000000000000000000000000000000</password_sha256_hex>
            <profile>icefence</profile>
            <grants>
                <query>GRANT CREATE TEMPORARY TABLE, S3 ON *.*</query>
                <query>GRANT NAMED COLLECTION ON lake</query>
            </grants>
        </iceberg_owner>

        <analyst>
            <password_sha256_hex>0000000000000000000000000000000000000000000000000000000000000000</password_sha256_hex>
            <profile>icefence</profile>
            <grants>
                <query>GRANT SELECT ON shop.orders</query>
            </grants>
        </analyst>
    </users>
</clickhouse>
