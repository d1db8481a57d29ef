// Sells an item from the tables in stock.sql until none is left. Run several at once.
//
// Usage: flash_sale SKU
//
// PICKET_SERVER names the daemons, and the usual PG* variables the database. To build it, put it in
// a module that has the Picket library and github.com/lib/pq.
package main

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log"
	"os"
	"strconv"
	"time"

	"github.com/lib/pq"

	"picket"
)

// sellOne returns false when the item is sold out.
func sellOne(ctx context.Context, db *sql.DB, sku int64, lock *picket.Lock) (bool, error) {
	// Stamping the token before the read shuts out every earlier holder from here on.
	_, err := db.ExecContext(ctx, "SELECT picket_fence($1, $2)", lock.Name(), lock.Token())
	if err != nil {
		return false, err
	}
	var qty int
	err = db.QueryRowContext(ctx, "SELECT qty FROM stock WHERE sku = $1", sku).Scan(&qty)
	if err != nil || qty == 0 {
		return false, err
	}
	time.Sleep(50 * time.Millisecond) // the payment

	// Without ctx: the fence decides this write, and cancelling it would hide the outcome.
	if _, err := db.Exec("SELECT sell($1, $2, $3, 'go')", sku, lock.Token(), qty-1); err != nil {
		return false, err
	}
	fmt.Printf("sold one, %d left\n", qty-1)
	return true, nil
}

func mayRetry(err error) bool {
	var refusal *pq.Error
	return errors.As(err, &refusal) && refusal.Code == "PK001" ||
		errors.Is(err, picket.ErrLost) || errors.Is(err, picket.ErrUnavailable)
}

func sellAll(sku int64) error {
	source := ""
	if os.Getenv("PGSSLMODE") == "" {
		source = "sslmode=disable" // lib/pq would insist on TLS
	}
	db, err := sql.Open("postgres", source)
	if err != nil {
		return err
	}
	defer db.Close()
	client, err := picket.New(picket.Config{})
	if err != nil {
		return err
	}
	defer client.Close()

	for {
		var sold bool
		err := client.Do(context.Background(), fmt.Sprint("stock:", sku),
			func(ctx context.Context, lock *picket.Lock) (err error) {
				sold, err = sellOne(ctx, db, sku, lock)
				return err
			}, picket.TTL(3*time.Second))
		switch {
		case mayRetry(err):
			log.Print(err)
		case err != nil:
			return err
		case !sold:
			fmt.Println("sold out")
			return nil
		}
	}
}

func main() {
	log.SetFlags(0)
	sku, err := strconv.ParseInt(os.Args[len(os.Args)-1], 10, 64)
	if err != nil || len(os.Args) != 2 {
		log.Fatal("Usage: flash_sale SKU")
	}
	if err := sellAll(sku); err != nil {
		log.Fatal(err)
	}
}
