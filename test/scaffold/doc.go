// Package scaffold tests what trimtab new writes, outside the checkout and with the real go command, generators and
// control plane. The commands and edits of docs/tutorial.md are taken from that page.
package scaffold
