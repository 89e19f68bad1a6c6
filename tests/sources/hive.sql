CREATE DATABASE made;
USE made;
CREATE TEMPORARY VIEW every_type AS
SELECT int(id) id, tinyint(-id) tiny, id % 2 = 0 flag, float(id / 4) single, cast(id / 8 AS decimal(9, 3)) price,
       if(id = 1, NULL, concat('é "a",', id)) name, binary('xy') bytes,
       date_add(DATE '0001-01-01', int(id) * 240000) day, timestamp'1969-07-20 20:17:40.123456' + make_interval(int(id) * 20, int(id) * 3) clock,
       array(int(id), NULL) numbers, map('k', array('v', 'w')) lists, named_struct('x', id, 'inner', named_struct('y', 'z')) point
FROM range(0, 4, 1, 1);
CREATE TABLE in_parquet USING parquet AS SELECT * FROM every_type;
CREATE TABLE in_orc STORED AS ORC AS SELECT * FROM every_type;
CREATE TABLE in_text STORED AS TEXTFILE AS SELECT * FROM every_type;
