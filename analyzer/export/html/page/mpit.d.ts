// What the reports hold of the MPI library's variables.

type SettingValue = string | number;
type VariableRange = Record<'min' | 'max' | 'last', number>;

interface RunReport {
    mpit: {
        library: string;
        offered: string[] | null;
        variables: Record<string, VariableRange & { max_rank: number }>;
        written: { name: string; value: SettingValue; ranks: number[] }[];
        settings: Record<string, SettingValue>;
    };
}

interface Comparison {
    settings: { name: string; old: SettingValue | null; new: SettingValue | null }[];
}
