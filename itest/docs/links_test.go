// Package docs checks the links among the README and the pages in docs.
package docs

import (
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/russross/blackfriday/v2"
	"gotest.tools/v3/assert"
)

const readme = "../../README.md"

// page holds a Markdown file's link targets, and the anchors of its headings.
type page struct{ links, anchors []string }

// punctuation is what GitHub leaves out of a heading's anchor.
var punctuation = regexp.MustCompile(`[^\pL\pN _-]`)

func readPage(t *testing.T, path string) (p page) {
	t.Helper()
	text, err := os.ReadFile(path)
	assert.NilError(t, err)
	document := blackfriday.New(blackfriday.WithExtensions(blackfriday.CommonExtensions)).Parse(text)
	document.Walk(func(node *blackfriday.Node, entering bool) blackfriday.WalkStatus {
		if entering && node.Type == blackfriday.Link {
			p.links = append(p.links, string(node.Destination))
		}
		if entering && node.Type == blackfriday.Heading {
			heading := punctuation.ReplaceAllString(strings.ToLower(plainText(node)), "")
			p.anchors = append(p.anchors, strings.ReplaceAll(heading, " ", "-"))
		}
		return blackfriday.GoToNext
	})
	return p
}

func plainText(node *blackfriday.Node) string {
	text := string(node.Literal)
	for child := node.FirstChild; child != nil; child = child.Next {
		text += plainText(child)
	}
	return text
}

func docsPages(t *testing.T) []string {
	t.Helper()
	paths, err := filepath.Glob("../../docs/*.md")
	assert.NilError(t, err)
	assert.Assert(t, len(paths) > 0)
	return paths
}

func TestLinksAndAnchorsResolve(t *testing.T) {
	for _, path := range append(docsPages(t), readme) {
		for _, link := range readPage(t, path).links {
			parsed, err := url.Parse(link)
			assert.NilError(t, err)
			if parsed.IsAbs() {
				continue
			}
			target := path
			if parsed.Path != "" {
				target = filepath.Join(filepath.Dir(path), parsed.Path)
			}
			if _, err := os.Stat(target); err != nil {
				t.Errorf("%s links to %s: %v", path, link, err)
			} else if parsed.Fragment != "" && !slices.Contains(readPage(t, target).anchors, parsed.Fragment) {
				t.Errorf("%s links to %s, but no heading has that anchor", path, link)
			}
		}
	}
}

func TestTheREADMELinksToEveryPage(t *testing.T) {
	links := readPage(t, readme).links
	for _, path := range docsPages(t) {
		link := "docs/" + filepath.Base(path)
		assert.Check(t, slices.Contains(links, link), "the README has no link to %s", link)
	}
}
