package slotwheel.flink;

import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import org.apache.flink.runtime.clusterframework.types.ResourceProfile;
import org.apache.flink.runtime.util.ResourceCounter;

/** Numbers resource profiles for the kernel, which needs to know only which are equal. */
final class ProfileNumbers {
    private final Map<ResourceProfile, Integer> numbers = new HashMap<>();
    private final List<ResourceProfile> profiles = new ArrayList<>();
    private final List<ResourceCounter> ones = new ArrayList<>();

    ProfileNumbers() {
        // The native side counts on these two being zero and one.
        add(ResourceProfile.UNKNOWN);
        add(ResourceProfile.ANY);
    }

    int numberOf(ResourceProfile profile) {
        Integer known = numbers.get(Objects.requireNonNull(profile));
        return known == null ? add(profile) : known;
    }

    ResourceProfile get(int number) {
        return profiles.get(number);
    }

    /** A count of one slot. Counters are immutable, so it is shared. */
    ResourceCounter one(int number) {
        return ones.get(number);
    }

    private int add(ResourceProfile profile) {
        numbers.put(profile, profiles.size());
        profiles.add(profile);
        ones.add(ResourceCounter.withResource(profile, 1));
        return profiles.size() - 1;
    }
}
