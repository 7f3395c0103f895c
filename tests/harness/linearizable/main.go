// Checks with Porcupine that a history of appends and lookups, read as JSON from standard input, is
// linearizable. Prints Ok, Illegal or Unknown.
package main

import (
	"encoding/json"
	"fmt"
	"log"
	"os"
	"time"

	"github.com/anishathalye/porcupine"
)

// An append of one row reports the snapshot that it made; a lookup, the head and its row count.
type event struct {
	Append   bool
	Began    int64
	Ended    int64
	Snapshot int64
	Rows     int64
}

type table struct {
	head int64
	rows int64
}

func step(state, input, _ interface{}) (bool, interface{}) {
	now, seen := state.(table), input.(event)
	if seen.Append {
		return true, table{seen.Snapshot, now.rows + 1}
	}
	return now == table{seen.Snapshot, seen.Rows}, now
}

func main() {
	var events []event
	if err := json.NewDecoder(os.Stdin).Decode(&events); err != nil {
		log.Fatal(err)
	}
	history := make([]porcupine.Operation, len(events))
	for i, each := range events {
		history[i] = porcupine.Operation{Input: each, Call: each.Began, Return: each.Ended}
	}
	model := porcupine.Model{Init: func() interface{} { return table{} }, Step: step}
	fmt.Println(porcupine.CheckOperationsTimeout(model, history, 2*time.Minute))
}
