// Package message bounds text that goes into a condition, an Event or an error.
//
// Such text often quotes a user or a server, so it can be of any length and need not be valid UTF-8.
package message
