<!-- Gives the user `default` the profile that `icefence setup` wrote, for users.d/. -->
<clickhouse>
    <users>
        <default>
            <profile>icefence</profile>
        </default>
    </users>
</clickhouse>
