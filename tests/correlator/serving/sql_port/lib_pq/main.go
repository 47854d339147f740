// Uses the port as Grafana does: through database/sql, with a ping, a query, and a query that is given up.
package main

import (
	"context"
	"database/sql"
	"fmt"
	"os"
	"time"

	_ "github.com/lib/pq"
)

func must(err error) {
	if err != nil {
		panic(err)
	}
}

func main() {
	db, err := sql.Open("postgres", os.Args[1])
	must(err)
	must(db.Ping())

	var start time.Time
	var cause string
	var ongoing bool
	var total, missing float64
	must(db.QueryRow(`SELECT start_time, cause, ongoing, (SELECT sum(gpu_ms) FROM ledger), 'nan'::DOUBLE
		FROM stalls ORDER BY start_time LIMIT 1`).Scan(&start, &cause, &ongoing, &total, &missing))
	fmt.Println(start.UTC().Format(time.RFC3339), cause, ongoing, total, missing)

	ctx, cancel := context.WithTimeout(context.Background(), 300*time.Millisecond)
	defer cancel()
	fmt.Println(db.QueryRowContext(ctx, os.Args[2]).Scan(&total))

	must(db.QueryRow("SELECT cause FROM stalls WHERE start_time > $1::timestamptz ORDER BY start_time", start).Scan(&cause))
	fmt.Println(cause)
}
