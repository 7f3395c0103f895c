<!--
    The storage keys that ClickHouse uses for icefence's SELECTs; icefence.ini names them with
    "clickhouse.named-collection = lake". Put this file in config.d/.

    Use keys that can only read and list: a user with a grant on the collection can do whatever
    they can. They come from the server's environment, or write them in place of from_env.
-->
<clickhouse>
    <named_collections>
        <lake>
            <access_key_id from_env="LAKE_ACCESS_KEY_ID" overridable="false"/>
            <secret_access_key from_env="LAKE_SECRET_ACCESS_KEY" overridable="false"/>
        </lake>
    </named_collections>
</clickhouse>
