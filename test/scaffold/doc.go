// Package scaffold tests what trimtab new writes, outside the checkout and with the real go command, generators and
// control plane. The commands and edits of docs/tutorial.md are taken from that page.
//
// With -scaffold.long, a whole repository is generated, vetted and tested for each of many awkward names.
package scaffold
