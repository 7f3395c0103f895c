<!--
    A user for the jobs, with targets in the database shop. See docs/views.md.

    No known password has the hash of zeros. Replace it with what this prints:
        printf %s 'PASSWORD' | sha256sum
-->
<clickhouse>
    <users>
        <follower>
            <password_sha256_hex>0000000000000000000000000000000000000000000000000000000000000000</password_sha256_hex>
            <profile>icefence</profile>
            <grants>
                <query>GRANT CREATE TEMPORARY TABLE, S3 ON *.*</query>
                <query>GRANT TABLE ENGINE ON MergeTree</query>
                <query>GRANT TABLE ENGINE ON `Null`</query>
                <query>GRANT TABLE ENGINE ON IcebergS3</query>
                <query>GRANT NAMED COLLECTION ON lake</query>
                <query>GRANT NAMED COLLECTION ON icefence</query>
                <query>GRANT CREATE, DROP, SELECT, INSERT, ALTER, SYSTEM VIEWS ON shop.*</query>
                <query>GRANT CREATE, DROP, SELECT, INSERT, ALTER ON _icefence.*</query>
                <query>GRANT SELECT ON system.parts</query>
                <query>GRANT SELECT ON system.parts_columns</query>
                <query>GRANT SELECT ON system.detached_parts</query>
                <query>GRANT SELECT ON system.merges</query>
                <query>GRANT SELECT ON system.mutations</query>
            </grants>
        </follower>
    </users>
</clickhouse>
