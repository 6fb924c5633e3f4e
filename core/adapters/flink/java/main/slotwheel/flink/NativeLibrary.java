package slotwheel.flink;

import java.io.IOException;
import java.io.InputStream;
import java.nio.file.Files;
import java.nio.file.Path;

/** Loads the native library from this jar. */
final class NativeLibrary {
    private static final String NAME = System.mapLibraryName("slotwheel_flink");

    private static boolean isLoaded;

    private NativeLibrary() {}

    static synchronized void load() {
        if (isLoaded) {
            return;
        }
        String platform = System.getProperty("os.name") + "-" + System.getProperty("os.arch");
        String resource = "native/" + platform + "/" + NAME;
        try (InputStream library = NativeLibrary.class.getResourceAsStream(resource)) {
            if (library == null) {
                throw new IllegalStateException(
                        "this jar has no native library for " + platform + "; build it there");
            }
            loadCopy(library);
        } catch (IOException | UnsatisfiedLinkError e) {
            String folder = System.getProperty("java.io.tmpdir");
            throw new IllegalStateException(
                    "cannot load " + NAME + " through java.io.tmpdir (" + folder + "): " + e, e);
        }
        isLoaded = true;
    }

    /** Only a file can be loaded. Its folder is private, so that nobody can swap it meanwhile. */
    private static void loadCopy(InputStream library) throws IOException {
        Path folder = Files.createTempDirectory("slotwheel");
        Path file = folder.resolve(NAME).toAbsolutePath();
        try {
            Files.copy(library, file);
            System.load(file.toString());
        } finally {
            Files.deleteIfExists(file);
            Files.delete(folder);
        }
    }
}
