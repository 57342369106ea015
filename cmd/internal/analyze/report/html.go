package report

import (
	_ "embed"
	"html/template"
	"io"

	"github.com/tickdelta/tickdelta/cmd/internal/analyze"
)

//go:embed page.html
var pageSource string

// WriteHTML writes the report as one page, which has no script and loads nothing.
func WriteHTML(w io.Writer, name string, result *analyze.Result) error {
	page, err := template.New("page").Parse(pageSource)
	if err != nil {
		return err
	}
	return page.Execute(w, struct {
		report
		OfferLead, OfferWarning, OfferRisk string
	}{build(name, result), offerLead, offerWarning, offerRisk})
}
