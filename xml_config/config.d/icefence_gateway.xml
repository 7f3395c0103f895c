<!--
    The gateway's key, for iceberg(icefence, url = iceberg_url('shop.orders')). Put this file in
    config.d/.

    The values are those of [gateway] in icefence.ini. They come from the server's environment, or
    write them in place of from_env.
-->
<clickhouse>
    <named_collections>
        <icefence>
            <access_key_id from_env="ICEFENCE_GATEWAY_ACCESS_KEY_ID" overridable="false"/>
            <secret_access_key from_env="ICEFENCE_GATEWAY_SECRET_ACCESS_KEY" overridable="false"/>
        </icefence>
    </named_collections>
</clickhouse>
