<!-- Written by icefence setup. These keys should only read and list. -->
<clickhouse>
    <named_collections>
        <lake>
            <access_key_id overridable="false">test-key</access_key_id>
            <secret_access_key overridable="false">test-secret</secret_access_key>
        </lake>
    </named_collections>
</clickhouse>
