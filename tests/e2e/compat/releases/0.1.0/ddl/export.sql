SELECT
    accurateCast(`id`, 'Nullable(Int64)') AS `id`,
    accurateCast(`at`, 'Nullable(DateTime64(6))') AS `at`,
    accurateCast(`at_utc`, 'Nullable(DateTime64(6, \'UTC\'))') AS `at_utc`,
    accurateCast(`day`, 'Nullable(Date32)') AS `day`,
    accurateCast(`visits`, 'Array(Nullable(DateTime64(6)))') AS `visits`
FROM `shop`.`raw`
