package v1beta1

// Descriptor tells people what an Application is. It affects nothing.
type Descriptor struct {
	// Type is the sort of software.
	Type string `json:"type,omitempty"`
	// Version is the software's version.
	Version string `json:"version,omitempty"`
	// Description says what the Application is for.
	Description string `json:"description,omitempty"`
	// Icons are pictures for a dashboard to show.
	Icons []Icon `json:"icons,omitempty"`
	// Maintainers look after the software.
	Maintainers []Contact `json:"maintainers,omitempty"`
	// Owners look after this installation of it.
	Owners []Contact `json:"owners,omitempty"`
	// Keywords help people to find the Application.
	Keywords []string `json:"keywords,omitempty"`
	// Links lead to further reading.
	Links []Link `json:"links,omitempty"`
	// Notes are Markdown for the Application's users.
	Notes string `json:"notes,omitempty"`
}

// Icon is a picture.
type Icon struct {
	// Source is its URL, which may be a data: URL.
	Source string `json:"src"`
	// Size is in pixels, such as 64x64.
	Size string `json:"size,omitempty"`
	// Type is its media type.
	Type string `json:"type,omitempty"`
}

// Contact is a person or a team.
type Contact struct {
	// Name is what to call them.
	Name string `json:"name,omitempty"`
	// URL is their page.
	URL string `json:"url,omitempty"`
	// Email is their mail address.
	Email string `json:"email,omitempty"`
}

// Link is an address with a caption.
type Link struct {
	// Description is the caption.
	Description string `json:"description,omitempty"`
	// URL is the address.
	URL string `json:"url,omitempty"`
}
