-- Work for sqlite3 under the recorder: it fills tables, indexes them, and joins them.
PRAGMA temp_store = MEMORY;
CREATE TABLE customers (id INTEGER PRIMARY KEY, name TEXT, city TEXT);
CREATE TABLE orders (id INTEGER PRIMARY KEY, customer INTEGER, note TEXT, amount REAL);
INSERT INTO customers
SELECT value, printf('customer %d', value), printf('city %d', value % 97) FROM generate_series(1, 50000);
INSERT INTO orders
SELECT value, value * 7919 % 50000 + 1, hex(value * 104729) || ' ' || upper(printf('item %d', value % 1013)), value % 500
FROM generate_series(1, 600000);
CREATE INDEX by_customer ON orders (customer, note);
SELECT city, count(*), sum(amount), length(group_concat(substr(note, 1, 6)))
FROM orders JOIN customers c ON c.id = customer GROUP BY city ORDER BY 3 DESC LIMIT 3;
SELECT count(DISTINCT lower(replace(note, ' ', '_'))) FROM orders;
