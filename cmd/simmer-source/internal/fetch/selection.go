package fetch

import (
	"archive/tar"
	"errors"
	"io"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
)

// A selection takes one folder out of an image. The rest is never unpacked, since
// an operating system is full of links that a source may not have.
type selection struct {
	folder string
	files  int
}

func selectFolder(folder string, fill func(*selection) error) error {
	s := &selection{folder: folder}
	if err := fill(s); err != nil || s.files > 0 {
		return err
	}
	return noFolder(folder)
}

func (s *selection) relative(name string) (string, bool) {
	name = folderOf(name)
	if s.folder == "." {
		return name, name != "."
	}
	return strings.CutPrefix(name, s.folder+"/")
}

func (s *selection) add(tw *tar.Writer, header *tar.Header, content io.Reader) error {
	name, inside := s.relative(header.Name)
	if !inside {
		return nil
	}
	target := header.Linkname
	if header.Typeflag == tar.TypeLink {
		target, _ = s.relative(target) // The unpacker refuses one that is outside.
	}
	if header.Typeflag != tar.TypeDir {
		s.files++
	}
	return writeFile(tw, &tar.Header{Typeflag: header.Typeflag, Name: name, Linkname: target, Mode: header.Mode, Size: header.Size}, content)
}

func (s *selection) copy(tw *tar.Writer, entries io.Reader) error {
	for tr := tar.NewReader(entries); ; {
		header, err := tr.Next()
		if errors.Is(err, io.EOF) {
			_, err = io.Copy(io.Discard, entries) // A layer's failure may follow the last entry.
			return err
		}
		if err == nil {
			err = s.add(tw, header, tr)
		}
		if err != nil {
			return err
		}
	}
}

// copyLayers copies an artifact that has a layer for each file or folder.
func (s *selection) copyLayers(tw *tar.Writer, image v1.Image, layers []v1.Descriptor) error {
	for _, layer := range layers {
		open, read := v1.Layer.Uncompressed, func(content io.Reader) error { return s.copy(tw, content) }
		if title := layer.Annotations[annotationTitle]; title != "" && layer.Annotations[annotationUnpack] != "true" {
			open, read = v1.Layer.Compressed, func(content io.Reader) error {
				return s.add(tw, &tar.Header{Name: title, Mode: 0o755, Size: layer.Size}, content)
			}
		}
		if err := readLayer(image, layer, open, read); err != nil {
			return err
		}
	}
	return nil
}
