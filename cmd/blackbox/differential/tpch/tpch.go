// Package tpch holds the 22 queries of TPC-H and a small workload for them. It
// is for checking answers and is not the benchmark: tables have only the columns
// that queries read, a LIMIT's order has no ties, and values come from narrow
// ranges around the queries' parameters so that every query returns rows.
package tpch

import (
	_ "embed"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"freshet/cmd/blackbox/differential/phrase"
)

// Schema creates the tables.
//
//go:embed schema.sql
var Schema string

//go:embed queries.sql
var queries string

// Queries returns the queries in order.
func Queries() []string { return strings.Split(strings.TrimSuffix(queries, ";\n"), ";\n\n") }

const (
	suppliers        = 21
	customers        = 90
	parts            = 80
	suppliersPerPart = 4
	firstOrders      = 600
	ordersPerRound   = 40
)

var (
	regions = []string{"AMERICA", "ASIA", "EUROPE", "MIDDLE EAST"}
	nations = []struct {
		name   string
		region int
	}{{"BRAZIL", 0}, {"CANADA", 0}, {"INDIA", 1}, {"JAPAN", 1}, {"FRANCE", 2}, {"GERMANY", 2}, {"SAUDI ARABIA", 3}}
)

// Workload writes the data.
type Workload struct {
	phrase.Dice
	nextOrder int
	rows      map[string][]string // by table, not yet in a statement
}

// NewWorkload returns the workload of a seed.
func NewWorkload(seed uint64) *Workload {
	return &Workload{Dice: phrase.NewDice(seed), rows: map[string][]string{}}
}

// Load returns the statements that fill the empty tables.
func (w *Workload) Load() string {
	for key, name := range regions {
		w.add("region", "%d, '%s'", key, name)
	}
	for key, n := range nations {
		w.add("nation", "%d, '%s', %d", key, n.name, n.region)
	}
	for key := range suppliers {
		w.addSupplier(key, key%len(nations))
	}
	for key := range customers {
		w.addCustomer(key)
	}
	for key := range parts {
		w.addPart(key)
	}
	for range firstOrders {
		w.addOrder()
	}
	return w.inserts()
}

// Round returns statements that delete some orders and lines, add others, and
// replace a supplier, a customer and a part.
func (w *Workload) Round() string {
	const share = firstOrders / ordersPerRound
	supplier, customer, part := w.IntN(suppliers), w.IntN(customers), w.IntN(parts)
	deletes := fmt.Sprintf(`DELETE FROM orders WHERE o_orderkey %% %[1]d = %[2]d;
DELETE FROM lineitem WHERE l_orderkey %% %[1]d = %[2]d OR l_partkey = %[5]d AND l_linenumber = 1;
DELETE FROM supplier WHERE s_suppkey = %[3]d;
DELETE FROM customer WHERE c_custkey = %[4]d;
DELETE FROM part WHERE p_partkey = %[5]d;
DELETE FROM partsupp WHERE ps_partkey = %[5]d;
`, share, w.IntN(share), supplier, customer, part)
	w.addSupplier(supplier, w.IntN(len(nations)))
	w.addCustomer(customer)
	w.addPart(part)
	for range ordersPerRound {
		w.addOrder()
	}
	return deletes + w.inserts()
}

func (w *Workload) add(table, format string, values ...any) {
	w.rows[table] = append(w.rows[table], "("+fmt.Sprintf(format, values...)+")")
}

func (w *Workload) inserts() (statements string) {
	for _, table := range slices.Sorted(maps.Keys(w.rows)) {
		statements += "INSERT INTO " + table + " VALUES " + strings.Join(w.rows[table], ", ") + ";\n"
	}
	clear(w.rows)
	return statements
}

func (w *Workload) money(low, high int) string {
	return fmt.Sprintf("%d.%02d", w.Between(low, high), w.IntN(100))
}

// contact returns the columns from name to comment of a supplier or customer.
func (w *Workload) contact(kind string, key, nation int) string {
	return fmt.Sprintf("'%s#%09d', '%d Mill Lane', %d, '%s-555-010-%04d', %s, '%s'", kind, key, w.IntN(200), nation,
		w.Word("13", "17", "31", "20"), key, w.money(-999, 9999), w.Word("prompt", "quiet", "steady", "Customer sent Complaints"))
}

func (w *Workload) addSupplier(key, nation int) {
	w.add("supplier", "%d, %s", key, w.contact("Supplier", key, nation))
}

func (w *Workload) addCustomer(key int) {
	w.add("customer", "%d, %s, '%s'", key, w.contact("Customer", key, w.IntN(len(nations))), w.Word("BUILDING", "MACHINERY"))
}

func supplierOf(part, nth int) int { return (part + 5*nth) % suppliers }

func (w *Workload) addPart(key int) {
	w.add("part", "%d, '%s', 'Manufacturer#%d', %s, '%s', %s", key, w.Word("forest green", "forest tan", "pale green", "navy"), w.Between(1, 5),
		w.Word("'Brand#12', 'SM BOX'", "'Brand#23', 'MED BOX'", "'Brand#23', 'SM BOX'", "'Brand#34', 'LG CASE'", "'Brand#45', 'MED BOX'"),
		w.Word("ECONOMY ANODIZED STEEL", "PROMO PLATED BRASS", "MEDIUM POLISHED BRASS", "SMALL BRUSHED TIN"), w.Word("3", "9", "15", "15", "49"))
	for nth := range suppliersPerPart {
		w.add("partsupp", "%d, %d, %d, %s", key, supplierOf(key, nth), w.Between(1, 80), w.money(1, 1000))
	}
}

func (w *Workload) addOrder() {
	key, day := w.nextOrder, w.IntN(3*365)
	w.nextOrder++
	date := func(later int) string {
		return time.Date(1993, time.June, day+later, 0, 0, 0, 0, time.UTC).Format(time.DateOnly)
	}
	w.add("orders", "%d, %d, '%s', %s, '%s', '%s', 0, '%s'", key, w.IntN(customers*2/3), w.Word("F", "F", "O"), w.money(900, 500000), date(0),
		w.Word("1-URGENT", "2-HIGH", "3-MEDIUM", "5-LOW"), w.Word("plain", "rush", "special packing requests"))
	lines, leastQuantity := w.Between(1, 5), 1
	if w.Percent(3) { // large enough for query 18
		lines, leastQuantity = 7, 38
	}
	for line := range lines {
		part, shipped := w.IntN(parts), w.Between(1, 121)
		w.add("lineitem", "%d, %d, %d, %d, %d, %s, 0.%02d, 0.%02d, '%s', '%s', '%s', '%s', '%s', '%s', '%s'",
			key, line+1, part, supplierOf(part, w.IntN(suppliersPerPart)), w.Between(leastQuantity, 50), w.money(900, 90000), w.IntN(11), w.IntN(9),
			w.Word("R", "A", "N"), w.Word("O", "F"), date(shipped), date(w.Between(30, 90)), date(shipped+w.Between(1, 30)),
			w.Word("DELIVER IN PERSON", "NONE"), w.Word("AIR", "MAIL", "SHIP"))
	}
}
