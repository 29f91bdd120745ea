package podmeta

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"
)

const (
	// digestLength is 64 bits, so that a million pods' IDs do not collide.
	digestLength = 16
	// uidSlot ends an ID in which YuniKorn puts the pod's UID.
	uidSlot = "-uniqueautogen"
)

// generate returns "" if the input lacks what the ID is made from.
func (p *Policy) generate(r rule, in Input) string {
	namespace := in.namespace()
	if namespace == "" {
		return ""
	}
	id := strings.ReplaceAll(r.Generate, namespaceSlot, namespace)
	switch {
	case r.schedulerOwned && p.settings.UniqueIDs:
		return withUID(fmt.Sprintf("%.26s%s", namespace, uidSlot), in.Pod.UID)
	case r.schedulerOwned:
		return fmt.Sprintf("%.63s", id)
	case p.settings.UniqueIDs:
		nonce := cmp.Or(in.Nonce, string(in.Pod.UID))
		if nonce == "" {
			return ""
		}
		id += "-" + digest(nonce)
	}
	if len(id) > validation.LabelValueMaxLength {
		id = id[:validation.LabelValueMaxLength-digestLength-1] + "-" + digest(id)
	}
	return id
}

func withUID(id string, uid types.UID) string {
	if prefix, ok := strings.CutSuffix(id, uidSlot); ok && uid != "" {
		return prefix + "-" + string(uid)
	}
	return id
}

func digest(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:])[:digestLength]
}
