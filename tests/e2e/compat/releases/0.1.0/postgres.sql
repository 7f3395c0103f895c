SET statement_timeout = 0;
SET lock_timeout = 0;
SET idle_in_transaction_session_timeout = 0;
SET client_encoding = 'UTF8';
SET standard_conforming_strings = on;
SELECT pg_catalog.set_config('search_path', '', false);
SET check_function_bodies = false;
SET xmloption = content;
SET client_min_messages = warning;
SET row_security = off;

CREATE FUNCTION public.icefence_apply(changes json) RETURNS boolean
    LANGUAGE plpgsql
    AS $$ DECLARE c record; BEGIN  FOR c IN SELECT * FROM json_to_recordset(changes)   AS x(op integer, f text, n text, expected text, v text, due bigint)   ORDER BY op = 4, f, n LOOP   CASE c.op   WHEN 0 THEN INSERT INTO icefence_rows VALUES (c.f, c.n, c.v, nullif(c.due, 0))    ON CONFLICT DO NOTHING;   WHEN 1 THEN UPDATE icefence_rows SET value = c.v, due_ms = nullif(c.due, 0)    WHERE folder = c.f AND name = c.n AND value = c.expected;   WHEN 2 THEN DELETE FROM icefence_rows    WHERE folder = c.f AND name = c.n AND value = c.expected;   WHEN 3 THEN PERFORM FROM icefence_rows    WHERE folder = c.f AND name = c.n AND value = coalesce(c.expected, value) FOR SHARE;   WHEN 4 THEN PERFORM WHERE NOT EXISTS (SELECT FROM icefence_rows WHERE folder = c.f);   END CASE;   IF NOT FOUND THEN RAISE SQLSTATE 'IF409'; END IF;  END LOOP;  RETURN true; EXCEPTION WHEN SQLSTATE 'IF409' OR deadlock_detected THEN RETURN false; END $$;


SET default_tablespace = '';

SET default_table_access_method = heap;

CREATE TABLE public.icefence_rows (
    folder text NOT NULL COLLATE pg_catalog."C",
    name text NOT NULL COLLATE pg_catalog."C",
    value text NOT NULL,
    due_ms bigint
);


CREATE TABLE public.icefence_schema (
    version integer NOT NULL
);


INSERT INTO public.icefence_rows VALUES ('namespaces/', 'depot', '{"team":"é"}', NULL);
INSERT INTO public.icefence_rows VALUES ('namespaces/depot', 'eu', '{}', NULL);
INSERT INTO public.icefence_rows VALUES ('objects/depot', 'orders', 'table bfc2176ea2c413345f8fddb7c s3://lake/warehouse/depot/orders-d8d9d9a0f7e74004/metadata/00001-3acba77b-4b40-40e7-86e6-9f78d6e67e53.metadata.json', NULL);
INSERT INTO public.icefence_rows VALUES ('pending', '00002-49d3dbdc-6675-40b5-b90b-e1bb020b4e8e.metadata.json', 'reserved s3://lake/warehouse/depot/orders-d8d9d9a0f7e74004/metadata/00002-49d3dbdc-6675-40b5-b90b-e1bb020b4e8e.metadata.json', 1766781209762);
INSERT INTO public.icefence_rows VALUES ('requests', '/019b5c5c-e23e-7c9a-a67e-ba886f8e3c81', '{"digest":"58d2ecb1868c590232cb27ba0601cd12bdbd0c3a8714f9dee395c5f6d603a1a6","status":200,"file":"s3://lake/warehouse/depot/orders-d8d9d9a0f7e74004/metadata/00001-3acba77b-4b40-40e7-86e6-9f78d6e67e53.metadata.json"}', 1766783249764);
INSERT INTO public.icefence_rows VALUES ('objects/depot', 'recent', 'view aca713eaadce3e60291f37a59 s3://lake/warehouse/depot/recent-8973f231139a9132/metadata/00000-b469463e-8435-41db-b058-4d79a2bbbb79.metadata.json', NULL);
INSERT INTO public.icefence_rows VALUES ('objects/depot', 'keyed', 'table a20a8d94a100b5ef353b4939f s3://lake/warehouse/depot/keyed-6c8718f57da1aef8/metadata/00000-fea9b3d2-7481-4266-aee1-d4cae72b6859.metadata.json', NULL);
INSERT INTO public.icefence_rows VALUES ('requests', '/key', '{"digest":"335a3ed51a98f244547446258bc8ca4a6286930778d138b59fa8737ce1ccc942","status":200,"file":"s3://lake/warehouse/depot/keyed-6c8718f57da1aef8/metadata/00000-fea9b3d2-7481-4266-aee1-d4cae72b6859.metadata.json"}', 1766783249772);
INSERT INTO public.icefence_rows VALUES ('pending', '00001-d6824b60-1a34-4736-b07d-b21509c0d3f9.metadata.json', 'reserved s3://lake/warehouse/depot/keyed-6c8718f57da1aef8/metadata/00001-d6824b60-1a34-4736-b07d-b21509c0d3f9.metadata.json', 1766781209781);


INSERT INTO public.icefence_schema VALUES (1);


ALTER TABLE ONLY public.icefence_rows
    ADD CONSTRAINT icefence_rows_pkey PRIMARY KEY (folder, name);


CREATE INDEX icefence_rows_due ON public.icefence_rows USING btree (due_ms) WHERE (due_ms IS NOT NULL);


