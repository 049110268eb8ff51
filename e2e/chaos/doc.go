// Package chaos runs all five providers under a seeded storm of faults.
package chaos
