import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.PrintStream;
import java.nio.file.Files;
import java.time.Instant;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.regex.Pattern;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FileStatus;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.FsShell;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.fs.permission.FsPermission;
import org.apache.hadoop.util.ToolRunner;

/**
 * Runs each line of commands.txt through Hadoop's FsShell, all in one JVM, and prints what came of it. The argument is
 * the folder of that file. The current folder and all of HDFS are emptied. tests/it/hadoop/replay.rs describes the format.
 */
public final class ShellRecorder {
    private static final Pattern WORD = Pattern.compile("'([^']*)'|(\\S+)");
    private static final String LOCAL = System.getProperty("user.dir");
    private static final PrintStream RECORDING = new PrintStream(System.out, true, UTF_8);

    private final Configuration site = new Configuration();
    private final FileSystem hdfs = FileSystem.newInstance(site);
    private final FileSystem local = FileSystem.newInstanceLocal(site).getRawFileSystem();
    private final String nameNode = hdfs.getUri().getAuthority();
    private final List<String> tree;

    private ShellRecorder(String folder) throws IOException {
        tree = lines(folder, "tree.txt");
    }

    public static void main(String[] args) throws Exception {
        ShellRecorder recorder = new ShellRecorder(args[0]);
        recorder.plant();
        Map<String, String> before = recorder.files();
        for (String line : lines(args[0], "commands.txt")) {
            RECORDING.println("$ " + line);
            for (String command : line.split(" ; ")) {
                recorder.run(command);
            }
            Map<String, String> after = recorder.files();
            before.keySet().stream().filter(path -> !after.containsKey(path)).forEach(path -> RECORDING.println("- " + path));
            after.forEach((path, state) -> {
                if (!state.equals(before.get(path))) {
                    RECORDING.println("+ " + path + " " + state);
                }
            });
            RECORDING.println();
            // These leave even the times and owners as they were, and planting is slow.
            if (!line.matches("-(ls|du|count|stat|find|cat|text|head|tail|test|checksum)[^;]*")) {
                recorder.plant();
            }
        }
        System.exit(0);
    }

    private static List<String> lines(String folder, String name) throws IOException {
        List<String> all = Files.readAllLines(java.nio.file.Path.of(folder, name));
        return all.stream().filter(line -> !line.isEmpty() && !line.startsWith("#")).toList();
    }

    private void plant() throws IOException {
        for (FileStatus entry : hdfs.listStatus(new Path("/"))) {
            hdfs.delete(entry.getPath(), true);
        }
        for (FileStatus entry : local.listStatus(new Path(LOCAL))) {
            local.delete(entry.getPath(), true);
        }
        hdfs.setPermission(new Path("/"), new FsPermission("755"));
        Map<Path, Long> times = new TreeMap<>(Map.of(hdfs.makeQualified(new Path("/")), day(1)));
        for (String line : tree) {
            String[] columns = line.split("\t");
            FileSystem side = columns[0].equals("hdfs") ? hdfs : local;
            Path path = side.makeQualified(new Path(columns[1]));
            if (columns.length == 3) {
                side.mkdirs(path);
            } else {
                try (var file = side.create(path)) {
                    file.write(columns[3].replace("\\n", "\n").repeat(Integer.parseInt(columns[4])).getBytes(UTF_8));
                }
            }
            times.put(path, day(Integer.parseInt(columns[2])));
        }
        for (var time : times.entrySet()) {
            FileSystem side = time.getKey().toUri().getScheme().equals("hdfs") ? hdfs : local;
            side.setTimes(time.getKey(), time.getValue(), time.getValue());
        }
    }

    private static long day(int day) {
        return Instant.parse(String.format("2020-01-%02dT12:34:56Z", day)).toEpochMilli();
    }

    private void run(String command) throws Exception {
        String filled = command.replace("@LOCAL@", LOCAL).replace("localhost:9000", nameNode);
        String[] words = WORD.matcher(filled).results().map(word -> word.group(word.group(1) == null ? 2 : 1)).toArray(String[]::new);
        var out = new ByteArrayOutputStream();
        var err = new ByteArrayOutputStream();
        System.setIn(new ByteArrayInputStream("piped\n".getBytes(UTF_8)));
        System.setOut(new PrintStream(out, true, UTF_8));
        System.setErr(new PrintStream(err, true, UTF_8));
        Configuration settings = new Configuration(site);
        // A cached client would not see this command's -D.
        settings.setBoolean("fs.hdfs.impl.disable.cache", command.startsWith("-D"));
        int status = ToolRunner.run(settings, new FsShell(), words);
        print("|", out.toString(UTF_8));
        print("!", err.toString(UTF_8).split("(?m)^(Usage: |\tat )", 2)[0]);
        RECORDING.println("= " + (status & 255));
    }

    private void print(String mark, String text) {
        String masked = text.replace(LOCAL, "@LOCAL@").replace(nameNode, "localhost:9000").replace("\0", "\\0")
            .replaceAll("20(2[1-9]|[3-9]\\d)-\\d\\d-\\d\\d \\d\\d:\\d\\d(:\\d\\d)?", "@NOW@");
        for (String line : masked.split("(?<=\n)")) {
            if (!line.isEmpty()) {
                RECORDING.print(mark + " " + (line.endsWith("\n") ? line : line + "@END@\n"));
            }
        }
    }

    /** The mode and content of all that is in HDFS and in the current folder. */
    private Map<String, String> files() throws IOException {
        Map<String, String> files = new TreeMap<>();
        for (FileStatus entry : below(hdfs, new Path("/"))) {
            files.put(entry.getPath().toUri().getPath(), String.format("%o ", entry.getPermission().toShort()) + content(hdfs, entry));
        }
        for (FileStatus entry : below(local, new Path(LOCAL))) {
            if (!entry.getPath().getName().endsWith(".crc")) {
                files.put("." + entry.getPath().toUri().getPath().substring(LOCAL.length()), content(local, entry));
            }
        }
        return files;
    }

    private static List<FileStatus> below(FileSystem side, Path folder) throws IOException {
        List<FileStatus> all = new ArrayList<>();
        for (FileStatus entry : side.listStatus(folder)) {
            all.add(entry);
            if (entry.isDirectory()) {
                all.addAll(below(side, entry.getPath()));
            }
        }
        return all;
    }

    private static String content(FileSystem side, FileStatus entry) throws IOException {
        if (entry.isDirectory()) {
            return "folder";
        } else if (entry.getLen() > 100) {
            return entry.getLen() + " bytes";
        }
        try (var file = side.open(entry.getPath())) {
            return '"' + new String(file.readAllBytes(), UTF_8).replace("\n", "\\n") + '"';
        }
    }
}
