// Command pack writes a folder to standard output as a .tar.gz whose bytes depend only on the files' names, their
// contents and whether they are executable. GNU's and BSD's tar share no options for that.
//
//	pack FOLDER NAME-IN-THE-ARCHIVE UNIX-TIME
package main

import (
	"archive/tar"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log"
	"os"
	"path"
	"strconv"
	"time"
)

func main() {
	log.SetFlags(0)
	if len(os.Args) != 4 {
		log.Fatal("usage: pack FOLDER NAME UNIX-TIME")
	}
	seconds, err := strconv.ParseInt(os.Args[3], 10, 64)
	if err == nil {
		err = pack(os.Stdout, os.DirFS(os.Args[1]), os.Args[2], time.Unix(seconds, 0))
	}
	if err != nil {
		log.Fatal("pack: ", err)
	}
}

func pack(out io.Writer, folder fs.FS, top string, when time.Time) error {
	zipped := gzip.NewWriter(out)
	archive := tar.NewWriter(zipped)
	err := fs.WalkDir(folder, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		header := &tar.Header{Name: path.Join(top, name), Mode: 0o755, ModTime: when}
		if entry.IsDir() {
			header.Name, header.Typeflag = header.Name+"/", tar.TypeDir
			return archive.WriteHeader(header)
		}
		info, err := entry.Info()
		if err != nil {
			return err
		}
		if !info.Mode().IsRegular() {
			return fmt.Errorf("%s is neither a file nor a folder", name)
		}
		if info.Mode()&0o100 == 0 {
			header.Mode = 0o644
		}
		content, err := fs.ReadFile(folder, name)
		if err != nil {
			return err
		}
		header.Size = int64(len(content))
		if err := archive.WriteHeader(header); err != nil {
			return err
		}
		_, err = archive.Write(content)
		return err
	})
	return errors.Join(err, archive.Close(), zipped.Close())
}
