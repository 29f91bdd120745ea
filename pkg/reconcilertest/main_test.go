package reconcilertest_test

import (
	"log"
	"os"
	"testing"
)

// TestMain keeps these tests in memory, since most are about faults and the clock. One asks for a real cluster itself.
func TestMain(m *testing.M) {
	if err := os.Unsetenv("TRIMTAB_TEST_CLUSTER"); err != nil {
		log.Fatal(err)
	}
	os.Exit(m.Run())
}
